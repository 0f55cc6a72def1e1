package build

import "runtime"

// A Call is a function on the stack, such as "example.com/coins/rules.Game", and its source file.
type Call struct{ Function, File string }

// Callers lists the calls that led to the function which calls it, the innermost first.
func Callers() (calls []Call) {
	var counters [32]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		calls = append(calls, Call{frame.Function, frame.File})
	}
	return calls
}
