package shop

import "time"

var Price int

var Opened = time.Now()

func Stamp() int64 { return now().Unix() }

func now() time.Time { return time.Now() }

func Double(n int) int { return 2 * n }

type Till struct{}

func (Till) Total() int { return int(Stamp()) }
