package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Standing is where a client is with parties and queues. Nothing that it points to changes.
type Standing struct {
	Party  *Party  // nil outside one
	Search *Search // nil unless the client, or its party, is in a queue
}

// A Party is players who queue together and land on one team.
type Party struct {
	Code    string   `json:"code"`   // invites others, for [Client.JoinParty]
	Leader  string   `json:"leader"` // an account
	Members []Member `json:"members"`
}

// A Member is one of a party.
type Member struct {
	Account   string `json:"account"`
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
}

// matchmaking is the client's copy of its standing, with the tokens that bring it back on any node.
type matchmaking struct {
	// rejoining holds a value while a link is being told the tokens. It is a channel so that waiting for it can end.
	rejoining chan struct{}

	mu                      sync.Mutex
	standing                Standing
	changed                 chan struct{} // closed and replaced at each change
	partyToken, searchToken string
	ended                   error // why the last search came to nothing
	awaited                 bool
	// link is the one that the server tells of changes. It has had the tokens if rejoined is set.
	link     *link
	rejoined bool
	failing  time.Time // since when no link has been able to take the tokens, or zero
}

// unhelpfulAfter is how long a node may say that it cannot reach the queues before another is tried.
const unhelpfulAfter = 2 * time.Second

func (m *matchmaking) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	close(m.changed)
	m.changed = make(chan struct{})
	if m.link != nil {
		m.link.searching.Store(m.standing != Standing{})
	}
}

// endSearch needs m.mu.
func (m *matchmaking) endSearch(why error) {
	m.standing.Search, m.searchToken, m.ended = nil, "", why
}

// Standing returns the client's party and search, and a channel that is closed when they next change.
func (c *Client) Standing() (Standing, <-chan struct{}) {
	m := &c.matchmaking
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.standing, m.changed
}

// CreateParty makes a party that the client leads. A client that is in one already stays there.
func (c *Client) CreateParty(ctx context.Context) (Party, error) {
	return c.party(c.matchmake(ctx, wire.MethodCreateParty, nil))
}

// JoinParty takes an invitation. The party's leader queues it, and the others call [Client.AwaitMatch].
func (c *Client) JoinParty(ctx context.Context, code string) (Party, error) {
	return c.party(c.matchmake(ctx, wire.MethodJoinParty, wire.JoinParty{Code: code}))
}

func (c *Client) party(err error) (Party, error) {
	if s, _ := c.Standing(); err == nil && s.Party != nil {
		return *s.Party, nil
	}
	return Party{}, cmp.Or[error](err, &Error{Code: wire.CodeNotFound, Message: "the client was taken out of the party at once"})
}

// LeaveParty ends the party's search, if it has one, and passes on the lead.
func (c *Client) LeaveParty(ctx context.Context) error {
	return c.matchmake(ctx, wire.MethodLeaveParty, nil)
}

// KickFromParty is for the leader.
func (c *Client) KickFromParty(ctx context.Context, account string) error {
	return c.matchmake(ctx, wire.MethodPartyKick, wire.PartyKick{Account: account})
}

// Rejoin asks for the party and the search that the account had on an earlier client, as before a restart of this
// program. The server keeps them for a minute. A running client rejoins by itself.
func (c *Client) Rejoin(ctx context.Context) (Standing, error) {
	err := c.matchmake(ctx, wire.MethodRejoin, wire.Rejoin{})
	s, _ := c.Standing()
	return s, err
}

// matchmake makes a request about parties or queues. Repeating one does no harm, so a lost link does not fail it.
func (c *Client) matchmake(ctx context.Context, method string, params any) error {
	for start := time.Now(); ; {
		l, err := c.current(ctx)
		if err != nil {
			return err
		}
		if err = c.rejoin(ctx, l); err == nil {
			err = l.fetch(ctx, method, params, nil)
		}
		if !errors.Is(err, ErrLinkLost) && (!errors.Is(err, ErrUnavailable) || time.Since(start) > attemptTimeout) {
			return err
		}
		if c.sleep(ctx, rand.N(maxBackoff)); errors.Is(err, ErrUnavailable) && time.Since(start) > unhelpfulAfter {
			c.tryElsewhere(l, err)
		}
	}
}

func (c *Client) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
}

// tryElsewhere leaves a node that is draining or cut off, unless the client has a room there.
func (c *Client) tryElsewhere(l *link, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.place == nil && !c.entering && c.cfg.Retry > 0 {
		l.cut(cause)
	}
}

// rejoin gives a link the tokens, unless it has had them. It returns an error only if it is worth trying again.
func (c *Client) rejoin(ctx context.Context, l *link) error {
	m := &c.matchmaking
	select {
	case m.rejoining <- struct{}{}:
		defer func() { <-m.rejoining }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for l.ctx.Err() == nil {
		m.mu.Lock()
		tokens := wire.Rejoin{Party: m.partyToken, Search: m.searchToken}
		// A search that has found its match must not be taken up again while the client is on its way there.
		if s := m.standing.Search; s != nil && s.Room != "" {
			tokens.Search = ""
		}
		done := m.link == l && m.rejoined || tokens == wire.Rejoin{}
		m.link, m.rejoined = l, true
		m.mu.Unlock()
		if done {
			return nil
		}
		err := l.fetch(ctx, wire.MethodRejoin, tokens, nil)
		again := err != nil && passing(err)
		m.change(func() {
			if !again {
				m.failing = time.Time{}
			} else if m.failing.IsZero() {
				m.failing = time.Now()
			}
			switch m.rejoined = m.rejoined && err == nil; {
			case again && time.Since(m.failing) > c.cfg.Retry:
				m.endSearch(err)
				m.standing.Party, m.partyToken, m.failing = nil, "", time.Time{}
			case err == nil || again:
			case tokens.Search != "":
				m.endSearch(err)
			default:
				m.standing.Party, m.partyToken = nil, ""
			}
		})
		if again {
			return err
		}
	}
	return context.Cause(l.ctx)
}

// keepStanding rejoins on a link for as long as that lasts. The next link does the same.
func (c *Client) keepStanding(l *link) {
	for start := time.Now(); c.rejoin(l.ctx, l) != nil && l.ctx.Err() == nil; {
		if c.sleep(l.ctx, rand.N(maxBackoff)); time.Since(start) > unhelpfulAfter {
			c.tryElsewhere(l, ErrUnavailable)
		}
	}
}

var searchEndings = map[string]string{
	wire.EndedCancelled:    "the search was cancelled",
	wire.EndedPartyChanged: "the search ended because someone joined or left the party",
	wire.EndedReplaced:     "the account queues on another connection",
}

func (c *Client) standingChanged(l *link, value pack.Raw) error {
	var n wire.Matchmaking
	if err := pack.Unmarshal(value, &n); err != nil {
		return err
	}
	m := &c.matchmaking
	m.change(func() {
		// A link that the client is leaving is told that the new one has replaced it.
		if l != m.link {
			return
		}
		m.standing.Party, m.partyToken = nil, ""
		if p := n.Party; p != nil {
			m.standing.Party, m.partyToken = &Party{Code: p.Code, Leader: p.Leader}, p.Token
			for _, member := range p.Members {
				m.standing.Party.Members = append(m.standing.Party.Members, Member(member))
			}
		}
		if s := n.Search; s != nil {
			m.standing.Search = &Search{s.Game, s.Queue, time.Duration(s.Waited) * time.Millisecond, s.Waiting, s.Room}
			m.searchToken, m.ended = s.Token, nil
		} else if m.standing.Search != nil && n.Ended != "" {
			// Only Ended ends a search. A notice with neither may be from before the node had the search's token.
			m.endSearch(&Error{Code: n.Ended, Message: cmp.Or(searchEndings[n.Ended], "the server has lost the search")})
		}
	})
	return nil
}
