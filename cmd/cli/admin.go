package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// adminFlags say how a command reaches a node's admin API.
type adminFlags struct {
	AdminURL   string   `default:"http://127.0.0.1:7361" help:"The node's admin listener."`
	AdminToken string   `placeholder:"TOKEN" help:"Its token. With none, the one in the data folder is used."`
	Data       string   `default:"./tickhall-data" help:"The node's data folder."`
	Timeout    duration `default:"2m" help:"How long to wait for the node."`
}

// answerGrace is how long past the time-out the node has to say what is left.
const answerGrace = 2 * time.Second

func (c *adminFlags) endpoint() (base *url.URL, token string, err error) {
	if !strings.Contains(c.AdminURL, "://") {
		c.AdminURL = "http://" + reachable(c.AdminURL)
	}
	base, err = url.Parse(c.AdminURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, "", usagef("--admin-url is %q: give the node's admin listener, such as http://127.0.0.1:7361", c.AdminURL)
	}
	if token = c.AdminToken; token == "" {
		token = base.Query().Get("token") // the link that serve prints
	}
	if base.RawQuery = ""; token == "" {
		if token, err = readAdminToken(c.Data); err != nil {
			return nil, "", usagef("no admin token: give --admin-token, or --data with the node's data folder (%w)", err)
		}
	}
	return base, token, nil
}

// post sends a body as JSON, and decodes the answer. failure begins the error for a refusal.
func (c *adminFlags) post(ctx context.Context, path string, body, answer any, failure string) error {
	base, token, err := c.endpoint()
	if err != nil {
		return err
	}
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.Timeout)+answerGrace)
	defer cancel()
	base.RawQuery = url.Values{"timeout": {c.Timeout.String()}}.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath(path).String(), bytes.NewReader(text))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the node did not answer within --timeout %v: it may be frozen, or still at work", c.Timeout)
	} else if err != nil {
		return fmt.Errorf("no answer from the node: check that it runs, and that --admin-url is its --admin-addr (%w)", err)
	}
	defer resp.Body.Close()
	var refusal struct{ Error struct{ Message string } }
	if resp.StatusCode != http.StatusOK {
		answer = &refusal
	}
	switch err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(answer); {
	case err != nil:
		return fmt.Errorf("%s answered %q, not as an admin listener does: give --admin-url the node's --admin-addr", base.Redacted(), resp.Status)
	case resp.StatusCode == http.StatusUnauthorized:
		return errors.New("the node refused the admin token: give its own with --admin-token, or --data with its data folder")
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s (%s): %s", failure, resp.Status, refusal.Error.Message)
	}
	return nil
}
