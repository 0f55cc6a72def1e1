package cli

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/tickhall/tickhall/net/server"
)

const adminTokenFile = "admin.token"

var errEmpty = errors.New("the file is empty")

func readAdminToken(data string) (string, error) {
	text, err := readText(filepath.Join(data, adminTokenFile))
	if text = bytes.TrimSpace(text); err == nil && len(text) == 0 {
		err = errEmpty
	}
	return string(text), err
}

// makeAdminToken returns the data folder's token, which it generates the first time.
func makeAdminToken(data string) (string, error) {
	path := filepath.Join(data, adminTokenFile)
	token, err := readAdminToken(data)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
		token = rand.Text()
		err = os.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep an admin token in the data folder, so give one with --admin-token: %w", err)
	}
	if err := (&server.Config{AdminToken: token}).Validate(); err != nil {
		return "", usagef("%s: %w, or delete the file to get a new one", path, err)
	}
	return token, nil
}

// monitorBanner tells how to open the monitor. The token is the data folder's, or "" if the operator
// gave one. It is shown only on a terminal, since other output is kept in logs that many can read.
func monitorBanner(out io.Writer, admin net.Listener, data, token string) string {
	link, hint := url.URL{Scheme: "http", Host: browsable(admin), Path: "/"}, ""
	switch file, isFile := out.(*os.File); {
	case token == "":
	case isFile && term.IsTerminal(int(file.Fd())):
		link.RawQuery = url.Values{"token": {token}}.Encode()
	default:
		hint = fmt.Sprintf("         Add ?token= and the text of %s to that address.\n", filepath.Join(data, adminTokenFile))
	}
	return fmt.Sprintf("Monitor: %s\n%s", &link, hint)
}
