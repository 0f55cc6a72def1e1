package queue

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

func ticket(size int, rating float64) Ticket {
	return Ticket{Accounts: make([]string, size), Rating: rating}
}

// crowd is n tickets, oldest first, of which a fifth are parties.
func crowd(random *rand.Rand, n, largest int) []Ticket {
	tickets := make([]Ticket, n)
	for i := range tickets {
		size := 1
		if random.IntN(5) == 0 {
			size += random.IntN(largest)
		}
		tickets[i] = ticket(size, 1500+300*random.NormFloat64())
		tickets[i].Attributes = map[string]string{"region": fmt.Sprint(random.IntN(3))}
		tickets[i].Waited = time.Duration(n-i) * 30 * time.Second / time.Duration(n)
	}
	return tickets
}

func TestEveryMatchKeepsToItsQueue(t *testing.T) {
	made := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		teams := [][]int{{1, 1}, {2, 2}, {4, 4}, {1, 4}, {3, 3, 3}, {12}, {8, 8}}[random.IntN(7)]
		r := &Rule{Queue: engine.Queue{Teams: teams, Gap: random.IntN(200), Widen: 1 + random.IntN(20), MaxGap: 400}}
		tickets := crowd(random, 1+random.IntN(150), slices.Max(teams))
		used := make([]bool, len(tickets))
		for _, match := range r.byRating(tickets) {
			made++
			if err := r.check(match, tickets, used); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, i := range slices.Concat(match...) {
				for _, j := range slices.Concat(match...) {
					a, b := tickets[i], tickets[j]
					if a.Attributes["region"] != b.Attributes["region"] || math.Abs(a.Rating-b.Rating) > r.gap(a.Waited) {
						t.Fatalf("seed %d: %+v is matched with %+v", seed, a, b)
					}
				}
			}
		}
	}
	if made < 1000 {
		t.Fatalf("only %d matches were made", made)
	}
}

func TestWhoIsMatched(t *testing.T) {
	pairsAround := append(append([]Ticket{ticket(1, 0)}, slices.Repeat([]Ticket{ticket(2, 0)}, 100)...), ticket(1, 0))
	waited := ticket(1, 1000)
	waited.Waited = 10 * time.Second
	for name, c := range map[string]struct {
		queue   engine.Queue
		tickets []Ticket
		want    string // each match's teams, each in order, and the first ticket's first
	}{
		"the oldest gets the nearest":      {engine.Queue{Teams: []int{1, 1}}, []Ticket{ticket(1, 1000), ticket(1, 1300), ticket(1, 1100)}, "[[[0] [2]]]"},
		"the best plays with the worst":    {engine.Queue{Teams: []int{2, 2}}, []Ticket{ticket(1, 10), ticket(1, 20), ticket(1, 30), ticket(1, 40)}, "[[[0 3] [1 2]]]"},
		"a pair is weighed against two":    {engine.Queue{Teams: []int{3, 3}}, []Ticket{ticket(2, 30), ticket(1, 30), ticket(1, 20), ticket(1, 20), ticket(1, 10)}, "[[[0 4] [1 2 3]]]"},
		"a lone player blocks no pairs":    {engine.Queue{Teams: []int{2, 2}}, []Ticket{ticket(1, 0), ticket(2, 0), ticket(2, 0)}, "[[[1] [2]]]"},
		"pairs hide no lone player":        {engine.Queue{Teams: []int{3, 3}}, pairsAround, "[[[0 1] [2 101]]]"},
		"three pairs make no two threes":   {engine.Queue{Teams: []int{3, 3}}, []Ticket{ticket(2, 0), ticket(2, 0), ticket(2, 0)}, "[]"},
		"a newcomer's gap counts":          {engine.Queue{Teams: []int{1, 1}, Gap: 50, Widen: 50}, []Ticket{waited, ticket(1, 1100)}, "[]"},
		"bots wait for their time":         {engine.Queue{Teams: []int{2, 2}, BotsAfter: 10*entity.Second + 1}, []Ticket{waited}, "[]"},
		"people among bots meet as rivals": {engine.Queue{Teams: []int{2, 2}, BotsAfter: 10 * entity.Second}, []Ticket{waited, ticket(1, 900)}, "[[[0] [1]]]"},
		"a party outgrew its queue":        {engine.Queue{Teams: []int{1, 1}}, []Ticket{ticket(3, 0), ticket(1, 0)}, "[]"},
	} {
		matches := (&Rule{Queue: c.queue}).byRating(c.tickets)
		for _, match := range matches {
			for _, team := range match {
				slices.Sort(team)
			}
			slices.SortFunc(match, slices.Compare)
		}
		if got := fmt.Sprint(matches); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestLargeTeamsAreBalanced(t *testing.T) {
	var tickets []Ticket
	for i := range 20 {
		tickets = append(tickets, ticket(1, float64(1000+50*i)))
	}
	var sums [2]float64
	for team, members := range (&Rule{Queue: engine.Queue{Teams: []int{10, 10}}}).byRating(tickets)[0] {
		for _, i := range members {
			sums[team] += tickets[i].Rating
		}
	}
	if sums[0] != sums[1] {
		t.Fatalf("the teams' ratings add up to %v", sums)
	}
}

// BenchmarkPass is a coordinator's pass over a 4v4 queue, up to the making of the rooms: listing
// the tickets, and matching them. With a narrow gap nearly all are left for the next pass.
func BenchmarkPass(b *testing.B) {
	for _, gap := range []int{100, 1} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("gap=%d/tickets=%d", gap, n), func(b *testing.B) {
				rule := &Rule{Queue: engine.Queue{Teams: []int{4, 4}, Gap: gap}}
				c := NewCoordinator(Config{Rules: map[string]*Rule{"/": rule}, MatchOf: func(string) (room, queue string) { return "", "" }})
				desk := &session{dirty: map[*person]struct{}{}, heard: time.Now().Add(time.Hour)}
				for i, t := range crowd(rand.New(rand.NewPCG(1, 1)), n, 4) {
					g := &group{Group: &Group{}}
					for member := range t.Accounts {
						p := c.person(Person{Account: fmt.Sprint(i, " ", member)})
						p.desk, p.group, g.Members = desk, g, append(g.Members, p.Person)
					}
					rating := t.Rating * map[int]float64{100: 1, 1: float64(n) / 500}[gap]
					c.change(g, func(g *Group) {
						g.Search = &Search{ID: fmt.Sprint(i), Since: time.Now().Add(-t.Waited).UnixMilli(), Members: g.Members, Rating: rating, Attributes: t.Attributes}
					})
				}
				var matches []Teams
				for b.Loop() {
					matches = rule.byRating(c.pools()["/"].tickets)
				}
				b.ReportMetric(float64(len(matches)), "matches")
			})
		}
	}
}
