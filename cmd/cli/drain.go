package cli

import (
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

type drainCmd struct {
	AdminURL   string   `default:"http://127.0.0.1:7361" help:"The node's admin listener."`
	AdminToken string   `placeholder:"TOKEN" help:"Its token. With none, the one in the data folder is used."`
	Data       string   `default:"./tickhall-data" help:"The node's data folder."`
	Timeout    duration `default:"2m" help:"How long to wait for the rooms to move."`
}

// drainGrace is how long past the time-out the node has to say what is left.
const drainGrace = 2 * time.Second

func (c *drainCmd) Run(ctx context.Context, e *env) error {
	if !strings.Contains(c.AdminURL, "://") {
		c.AdminURL = "http://" + reachable(c.AdminURL)
	}
	base, err := url.Parse(c.AdminURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return usagef("--admin-url is %q: give the node's admin listener, such as http://127.0.0.1:7361", c.AdminURL)
	}
	token := c.AdminToken
	if token == "" {
		token = base.Query().Get("token") // the link that serve prints
	}
	if base.RawQuery = ""; token == "" {
		if token, err = readAdminToken(c.Data); err != nil {
			return usagef("no admin token: give --admin-token, or --data with the node's data folder (%w)", err)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.Timeout)+drainGrace)
	defer cancel()
	base.RawQuery = url.Values{"timeout": {c.Timeout.String()}}.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath("api/drain").String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the node did not answer within --timeout %v: it may be frozen, or still moving rooms", c.Timeout)
	} else if err != nil {
		return fmt.Errorf("no answer from the node: check that it runs, and that --admin-url is its --admin-addr (%w)", err)
	}
	defer resp.Body.Close()
	var answer struct {
		Moved int
		Error struct{ Message string }
	}
	switch err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer); {
	case err != nil:
		return fmt.Errorf("%s answered %q, not as an admin listener does: give --admin-url the node's --admin-addr", base.Redacted(), resp.Status)
	case resp.StatusCode == http.StatusUnauthorized:
		return errors.New("the node refused the admin token: give its own with --admin-token, or --data with its data folder")
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("the node could not be drained (%s): %s", resp.Status, answer.Error.Message)
	}
	_, err = fmt.Fprintf(e.stdout, "Drained. Rooms moved: %d. The node takes no new rooms, and can be stopped.\n", answer.Moved)
	return err
}
