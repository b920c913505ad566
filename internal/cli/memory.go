package cli

import (
	"runtime"
	"runtime/debug"
)

// delayFirstGC lets a short command exit before the first garbage collection, which would add a tenth to its run
// time. The previous GC percentage is restored after that collection.
func delayFirstGC() {
	const percent = 200 // of the 4 MB heap at which the first collection would start
	previous := debug.SetGCPercent(percent)
	runtime.AddCleanup(new([32]byte), func(previous int) { debug.SetGCPercent(previous) }, previous)
}
