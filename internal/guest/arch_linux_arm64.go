package guest

// legacyRenameSyscalls returns the rename system calls that take no directory descriptors.
func legacyRenameSyscalls() []uint32 { return nil }
