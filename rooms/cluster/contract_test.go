package cluster_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/rooms/internal/storetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers, " servers"), func(t *testing.T) {
			t.Parallel()
			url := testbed.StartNATS(t, servers).URL()
			storetest.Run(t, func(t *testing.T) func() storage.Store {
				cfg := cluster.Config{URL: url, Name: rand.Text()}
				return func() storage.Store { return open(t, cfg) }
			})

			open(t, cluster.Config{URL: url})
			for _, stream := range []string{"KV_tickhall", "tickhall_logs_0"} {
				if got := streamInfo(t, inspect(t, url), stream).Config.Replicas; got != servers {
					t.Errorf("%s has %d replicas", stream, got)
				}
			}
		})
	}
}
