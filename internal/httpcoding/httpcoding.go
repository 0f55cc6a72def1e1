// Package httpcoding tells which compressed forms of a file a client takes.
package httpcoding

import (
	"net/http"
	"strings"
)

// Accepted reports whether the request's Accept-Encoding lists a coding, with a weight above zero.
func Accepted(r *http.Request, coding string) bool {
	for part := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if name, weight, _ := strings.Cut(strings.TrimSpace(part), ";"); name == coding {
			return weight == "" || strings.Trim(weight, " q=0.") != ""
		}
	}
	return false
}
