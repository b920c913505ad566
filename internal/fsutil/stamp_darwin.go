package fsutil

import "syscall"

func getChangeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }
