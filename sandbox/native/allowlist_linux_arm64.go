package native

func archAllowedSyscalls() []int { return nil }
