package matches

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A Query picks the matches that meet all of its conditions. Text is found in any case, and as a part.
type Query struct {
	// Words must each be somewhere in the room's ID, game, name, result, damage or players.
	Words string
	// Game is a whole name. Player is part of a name, or a whole account.
	Game, Name, Player, Result string
	Damaged                    bool
	// MinTicks and MaxTicks bound the length. Zero is no bound.
	MinTicks, MaxTicks int64

	// After is the Next of the page before.
	After Cursor
	// Limit is the most rows. Zero means all.
	Limit int
}

// A Cursor is a place in the list, which stays put as matches are added and deleted. The zero Cursor is the start.
type Cursor struct {
	modified int64
	room     string
}

func cursorOf(log storage.LogInfo) Cursor { return Cursor{log.Modified.UnixNano(), log.Room} }

// compare puts the newest first.
func (c Cursor) compare(o Cursor) int {
	return cmp.Or(cmp.Compare(o.modified, c.modified), strings.Compare(o.room, c.room))
}

func (c Cursor) String() string { return fmt.Sprintf("%d.%s", c.modified, c.room) }

// ParseCursor is the reverse of String.
func ParseCursor(text string) (c Cursor, ok bool) {
	number, room, _ := strings.Cut(text, ".")
	modified, err := strconv.ParseInt(number, 10, 64)
	return Cursor{modified, room}, err == nil && room != ""
}

// A Page is part of what a query found.
type Page struct {
	Rows []Row
	// Total counts all that it found, and Unread the logs that could be searched only by their IDs so far.
	Total, Unread int
	// Next is zero on the last page.
	Next Cursor
}

// A filter is a query made ready for many rows.
type filter struct {
	Query
	words  []term
	player term
}

// A term is text to be found, in the forms that are compared.
type term struct {
	lower, account string
	digest         uint32
}

func newTerm(text string) term {
	return term{strings.ToLower(text), separator + text + separator, digest(text)}
}

func (t term) seatedIn(d *description) bool {
	return strings.Contains(d.names, t.lower) || slices.Contains(d.accounts, t.digest) && strings.Contains(d.Seats, t.account)
}

func (t term) names(p Player) bool {
	return t.lower != "" && (strings.Contains(strings.ToLower(p.Name), t.lower) || t.account == separator+p.Account+separator)
}

func newFilter(q Query) *filter {
	f := &filter{Query: q, player: newTerm(strings.TrimSpace(q.Player))}
	f.Name, f.Result = strings.ToLower(strings.TrimSpace(q.Name)), strings.ToLower(strings.TrimSpace(q.Result))
	for _, word := range strings.Fields(q.Words) {
		f.words = append(f.words, newTerm(word))
	}
	return f
}

func (f *filter) admits(d *description) bool {
	has := func(text, part string) bool { return part == "" || strings.Contains(strings.ToLower(text), part) }
	return (f.Game == "" || f.Game == d.Game) && (!f.Damaged || d.Damage != "") &&
		d.Ticks >= f.MinTicks && (f.MaxTicks == 0 || d.Ticks <= f.MaxTicks) &&
		f.player.seatedIn(d) && has(d.Name, f.Name) && has(d.Result, f.Result) &&
		!slices.ContainsFunc(f.words, func(t term) bool { return !strings.Contains(d.text, t.lower) && !t.seatedIn(d) })
}

func (f *filter) wants(p Player) bool {
	return f.player.names(p) || slices.ContainsFunc(f.words, func(t term) bool { return t.names(p) })
}

// Search finds finished matches, newest first. In a store that is slow to list, it answers from
// the last listing, and has the next one made.
func (x *Index) Search(ctx context.Context, q Query) (Page, error) {
	if err := x.refresh(ctx, searchPatience); err != nil {
		return Page{}, err
	}
	f, page := newFilter(q), Page{Rows: []Row{}}
	x.mu.RLock()
	defer x.mu.RUnlock()
	for i := range x.logs {
		log := &x.logs[i]
		d := log.description
		if d == nil {
			page.Unread++
			d = &description{text: strings.ToLower(log.Room)}
		}
		if !f.admits(d) {
			continue
		}
		switch page.Total++; {
		case q.After != Cursor{} && cursorOf(log.LogInfo).compare(q.After) <= 0:
		case q.Limit == 0 || len(page.Rows) < q.Limit:
			page.Rows = append(page.Rows, row(log.LogInfo, d, f.wants))
		default:
			page.Next = cursorOf(page.Rows[q.Limit-1].LogInfo)
		}
	}
	return page, nil
}

// All lists the store as it is now, with or without its unfinished logs. Those are not described.
func (x *Index) All(ctx context.Context, unfinished bool) ([]Row, error) {
	logs, err := x.store.List(ctx)
	if err != nil {
		return nil, err
	}
	logs = slices.DeleteFunc(logs, func(log storage.LogInfo) bool { return !log.Finished && !unfinished })
	unread := func(log storage.LogInfo) bool { return log.Finished && !x.known[log.Room].describes(log) }
	x.mu.RLock()
	behind := slices.ContainsFunc(logs, unread)
	x.mu.RUnlock()
	if behind {
		patience, cancel := context.WithTimeout(ctx, allPatience)
		defer cancel()
		_ = x.refresh(patience, allPatience) // The rows are of use without their descriptions.
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	rows := make([]Row, len(logs))
	for i, log := range logs {
		rows[i] = row(log, x.known[log.Room], func(Player) bool { return false })
	}
	return rows, nil
}

// These bound the wait for logs that have just been finished.
const (
	searchPatience = 40 * time.Millisecond
	allPatience    = 2 * time.Second
)
