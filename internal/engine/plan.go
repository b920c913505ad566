package engine

import (
	"io"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// Fixed names inside every sandbox.
const (
	// GuestName is argv[0] of a process that is to act as the guest.
	GuestName = "cordon-guest"
	// RuntimeDir contains Cordon's files, and is read-only.
	RuntimeDir = "/.cordon"
	// GuestPath is the path of the guest binary.
	GuestPath = RuntimeDir + "/" + GuestName
)

// The types of mount in a plan.
const (
	// MountBind mounts the host path Source read-only.
	MountBind = "bind"
	// MountCache mounts the host directory Source copy-on-write. Writes are discarded.
	MountCache = "overlay"
	// MountScratch is an empty writable directory on disk. Writes are discarded.
	MountScratch = "scratch"
	// MountTmpfs is an empty writable directory in memory.
	MountTmpfs = "tmpfs"
)

// Plan is the specification from which an engine starts one sandbox.
type Plan struct {
	Sandbox SandboxRef `json:"box"`
	// Spec has the workload's user, environment and working directory (Process), the host name, the mounts other than
	// /proc, /dev and /sys, and the limits including defaults (Linux.Resources). Process.Args is only for display: the
	// engine starts the guest, which starts the workload.
	Spec  *specs.Spec `json:"spec"`
	Image *Image      `json:"image"`
	// Work and Home are the two mounts whose upper layers form the Diff.
	Work OverlayMount `json:"work"`
	Home OverlayMount `json:"home"`
	// Files are generated for this sandbox, and replace the image's.
	Files []File `json:"files"`
	// RequiredLimits are the limits that the user set. Start fails if it cannot enforce one. The other limits in Spec
	// are best effort.
	RequiredLimits policy.Limits `json:"required_limits"`
	// DiskLimit is the number of bytes that the sandbox may write.
	DiskLimit int64            `json:"disk"`
	Config    api.EngineConfig `json:"engine_config"`
	// MaskedPaths are host paths that no mount may expose, such as the state directory.
	MaskedPaths []string `json:"hidden"`
}

// OverlayMount is a writable directory in the sandbox, owned by the workload's user.
type OverlayMount struct {
	Path string `json:"path"`
	// LowerDirs are its initial content, topmost first. They are never written.
	LowerDirs []LowerDir `json:"trees"`
	// ReadOnly are paths in LowerDirs that the workload may not change.
	ReadOnly []string `json:"read_only,omitempty"`
}

// LowerDir is a host directory that must not change while a sandbox uses it.
type LowerDir struct {
	Dir string `json:"dir"`
	// Version changes whenever the content does, so that an engine can validate a cached copy of Dir.
	Version string `json:"version"`
}

// File is a read-only file, or a symlink, that Cordon creates in the sandbox.
type File struct {
	Path   string `json:"path"`
	Data   []byte `json:"-"`
	Target string `json:"target,omitempty"` // set for a symlink
}

// Image is a root file system.
type Image struct {
	// Ref is api.HostImage, or a reference that is pinned by digest once known.
	Ref string `json:"ref"`
	// RootFS is the unpacked image, for an engine that takes FormUnpacked.
	// The host image has none: it is the plan's mounts and files on an empty root.
	RootFS string `json:"rootfs,omitempty"`
	// Mounts, Files and Env are added to the plan.
	Mounts []specs.Mount `json:"-"`
	Files  []File        `json:"-"`
	Env    []string      `json:"-"`
	// ID is the digest by which a daemon may already have the image.
	ID string `json:"-"`
	// Archive writes the image under tag, as `docker save` does. It is nil for
	// the host image, and for one that the engine already has or will pull.
	Archive func(w io.Writer, tag string) error `json:"-"`
}
