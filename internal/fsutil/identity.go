package fsutil

// Identity distinguishes a directory from its copies, and survives a rename within one file system.
// It is zero where the file system records no creation time, since an inode number alone is reused.
type Identity struct {
	Device, Inode uint64
	// CreatedNanos is the creation time, in nanoseconds since the Unix epoch.
	CreatedNanos int64
}

// IsKnown reports whether the file system supplied an identity.
func (i Identity) IsKnown() bool { return i.CreatedNanos != 0 }

// Equal ignores Device, which can change between mounts.
func (i Identity) Equal(other Identity) bool {
	return i.Inode == other.Inode && i.CreatedNanos == other.CreatedNanos
}
