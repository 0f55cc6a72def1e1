package server

import (
	"html/template"
	"net/http"
	"strings"
)

// The page stands alone, because the monitor's own files need the token too.
var signInPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tickhall monitor</title>
<link rel="icon" href="data:,">
<style>
body { max-width: 360px; margin: 18vh auto; padding: 0 20px; background: #070a16; color: #eef3ff; font: 16px/1.45 system-ui, sans-serif; color-scheme: dark }
form { display: grid; gap: 10px }
input, button { padding: 10px 14px; border: 1px solid #2a3560; border-radius: 10px; font: inherit }
button { background: #35d6f0; color: #04101f; font-weight: 600 }
p { color: #97a3cb }
[role] { margin: 0; color: #fb7185 }
</style>
<h1>Tickhall monitor</h1>
<form action="{{.Root}}">
<label for="token">Admin token</label>
<input id="token" name="token" type="password" required autofocus>
<button>Open the monitor</button>
{{if .Wrong}}<p role="alert">That is not this server's token.</p>{{end}}
</form>
<p>Unless the server was given a token, it is in the file <code>admin.token</code> in the data folder.</p>
</html>
`))

// wantsPage tells a browser that opens an address from a program that calls the API.
func wantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// askForToken refuses a browser with a form. Its address is relative, so it works under any prefix.
func askForToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'")
	w.WriteHeader(http.StatusUnauthorized)
	root := "./" + strings.Repeat("../", strings.Count(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/"))
	_ = signInPage.Execute(w, map[string]any{"Root": root, "Wrong": r.URL.Path == "/" && r.URL.Query().Has("token")}) // only the client's going can fail it
}
