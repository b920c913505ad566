package wire

import (
	"context"

	"github.com/cordon/cordon/internal/codec"
)

// Paths in a container created by a runtime (Docker or Kubernetes), which the guest initializes as root.
const (
	// ProgramDir contains the guest executable, and persists across container restarts.
	ProgramDir = "/.cordon/bin"
	// PrivateDir is inaccessible to the workload.
	PrivateDir = "/.cordon/private"
	// LayersDir contains a mount of each writable layer of the sandbox.
	LayersDir = PrivateDir + "/layers"
)

// The names of the work tree's and the home directory's layers under LayersDir.
const (
	WorkLayer = "work"
	HomeLayer = "home"
)

// InitConfig is the part of a plan that a container runtime cannot apply. The
// guest applies it before it drops root.
type InitConfig struct {
	UID, GID uint32
	Files    []File
	// ScratchDirs lists directories to create with mode 1777.
	ScratchDirs []string
	// OwnedDirs lists directories to create with owner UID and GID.
	OwnedDirs []string
	// ChownDirs lists caches owned by another user. Their top levels are chowned to UID and GID.
	ChownDirs []string
	// ReadOnlyPaths lists trees that are chowned to root and made read-only once the layers are populated.
	ReadOnlyPaths []string
	// NoOverlay is set if the layers are plain directories, with no overlay to record changes.
	NoOverlay bool
	// DisableInterfaces sets every network interface except loopback down.
	DisableInterfaces bool
	// DiskLimit is the maximum number of bytes that the sandbox may write.
	DiskLimit int64
	// ExactDiskLimit selects exact accounting of the disk limit; see layer.NewQuota.
	ExactDiskLimit bool
}

// File is a regular file for the guest to create or, if Target is set, a symlink.
type File struct{ Path, Target, Data string }

func (f *InitConfig) codeFields(c *codec.Codec) {
	codec.Varint(c, &f.UID)
	codec.Varint(c, &f.GID)
	codec.Slice(c, &f.Files, func(c *codec.Codec, file *File) {
		codec.String(c, &file.Path)
		codec.String(c, &file.Target)
		codec.String(c, &file.Data)
	})
	for _, paths := range []*[]string{&f.ScratchDirs, &f.OwnedDirs, &f.ChownDirs, &f.ReadOnlyPaths} {
		codec.Slice(c, paths, codec.String)
	}
	codec.Bool(c, &f.NoOverlay)
	codec.Bool(c, &f.DisableInterfaces)
	codec.Varint(c, &f.DiskLimit)
	codec.Bool(c, &f.ExactDiskLimit)
}

// ShutdownReport is the guest's report after the workload's last process has exited.
type ShutdownReport struct {
	OutOfMemory, TooManyProcesses, DiskLimitExceeded bool
	// HasLayer reports whether the layers can be read.
	HasLayer bool
}

func (e *ShutdownReport) codeFields(c *codec.Codec) {
	for _, field := range []*bool{&e.OutOfMemory, &e.TooManyProcesses, &e.DiskLimitExceeded, &e.HasLayer} {
		codec.Bool(c, field)
	}
}

// Init applies config as root. Call it first, then populate the layers, then call Configure.
func (c *Client) Init(ctx context.Context, config InitConfig) error {
	return c.callUnary(ctx, kindInit, &config)
}

// Shutdown kills the workload. The guest keeps running to serve the layers.
func (c *Client) Shutdown(ctx context.Context) (ShutdownReport, error) {
	channels, err := c.callStreaming(ctx, kindShutdown, emptyMessage{})
	if err != nil {
		return ShutdownReport{}, err
	}
	defer closeChannels(channels)
	defer context.AfterFunc(ctx, channels[0].abort)()
	var report ShutdownReport
	err = channels[0].receiveMessage(&report)
	return report, err
}

func handleInit(guest Guest, ch *channel) error {
	var config InitConfig
	if err := ch.receiveMessage(&config); err != nil {
		return err
	}
	return guest.Init(config)
}

func handleShutdown(guest Guest, ch *channel) error {
	if err := ch.receiveMessage(emptyMessage{}); err != nil {
		return err
	}
	report := guest.Shutdown()
	_ = ch.sendMessage(newStatus(nil))
	_ = ch.sendMessage(&report)
	return errStatusSent
}

// IsUnwritableImageVariable reports whether variable, a NAME=value entry of an official Docker image, names a directory
// that the workload cannot write. With the variable unset, the tool falls back to the home directory.
func IsUnwritableImageVariable(variable string) bool {
	return variable == "GOPATH=/go" || variable == "CARGO_HOME=/usr/local/cargo"
}
