package wire

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tickhall/tickhall/internal/pack"
)

// Handle decodes a request's parameters for its handler.
func Handle[P any](req Request, handle func(id uint64, params P) error) error {
	var params P
	if err := pack.Unmarshal(req.Params, &params); err != nil {
		return Errorf(CodeBadRequest, "bad parameters for %s: %v", req.Method, err)
	}
	return handle(req.ID, params)
}

// Notice encodes a notice whose value is one of this package's types, all of which encode.
func Notice(name string, value any) []byte {
	msg, err := AppendNotice(nil, name, value)
	if err != nil {
		panic(err)
	}
	return msg
}

// CodeOf is the code of the Error in err's chain, or "" if it has none.
func CodeOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// Paginate cuts a page from a list that is sorted by key.
func Paginate[T any, K cmp.Ordered](all []T, after K, limit int, key func(T) K) (page []T, next K) {
	from, found := slices.BinarySearchFunc(all, after, func(v T, k K) int { return cmp.Compare(key(v), k) })
	if found {
		from++
	}
	if limit <= 0 {
		limit = DefaultPage
	}
	to := min(from+min(limit, MaxPage), len(all))
	if to < len(all) {
		next = key(all[to-1])
	}
	return all[from:to], next
}

// isControl leaves out joiners and direction marks, which some scripts need.
func isControl(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }

// isInvisible is true of spaces, zero-width characters, fillers and the blank of Braille.
func isInvisible(r rune) bool {
	return r == '\u2800' || unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// CheckText refuses a name or a chat line that is blank, too long or not plain text.
func CheckText(code, what, text string, limit int) error {
	if n := utf8.RuneCountInString(text); n > limit {
		return Errorf(code, "%s has %d characters, and the most allowed is %d", what, n, limit)
	}
	if strings.ContainsFunc(text, isControl) {
		return Errorf(code, "%s has a control character", what)
	}
	if strings.TrimFunc(text, isInvisible) == "" {
		return Errorf(code, "%s is blank", what)
	}
	return nil
}

// Clip makes text that the client did not choose, and cannot mend, fit a limit.
func Clip(text string, limit int) string {
	runes := make([]rune, 0, limit)
	for _, r := range text {
		if len(runes) < limit && !isControl(r) {
			runes = append(runes, r)
		}
	}
	return string(runes)
}
