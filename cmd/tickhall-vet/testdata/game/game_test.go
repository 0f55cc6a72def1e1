package game

import "time"

var started = time.Now()
