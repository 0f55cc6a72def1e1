package bots

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/tickhall/tickhall/net/client"
)

// predict starts a bot's prediction in its room, if the run asks for that.
func (b *bot) predict(ctx context.Context) error {
	if !b.Predict {
		return nil
	}
	b.room.OnCorrection = func(c client.Correction) {
		if !c.Teleport {
			b.worst = max(b.worst, c.Distance)
		}
	}
	if err := b.room.Predict(ctx, b.Game); err != nil {
		return fmt.Errorf("cannot predict: %w", err)
	}
	return nil
}

// frame is a bot's turn to draw.
func (b *bot) frame() error {
	b.worst = 0
	b.room.Frame()
	if b.room.Stats().Comparisons > b.stats.Comparisons && b.tally.measuring.Load() {
		b.tally.misses.add(time.Duration(min(b.worst, maxMiss) * float64(time.Second)))
	}
	if err := b.room.PredictErr(); err != nil {
		return fmt.Errorf("its prediction ended: %w", err)
	}
	return nil
}

// maxMiss keeps a distance within a time.Duration.
const maxMiss = 1e9

// miss gives a quantile of the errors, in units. The first bucket, up to a ten-thousandth, counts as none.
func (t *tally) miss(q float64) float64 {
	if thousandths := t.misses.quantile(q); thousandths > 0.1 {
		return math.Ceil(thousandths) / 1000
	}
	return 0
}
