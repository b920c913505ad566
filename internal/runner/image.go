package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/cordon/cordon/images"
	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/hostimage"
	"github.com/cordon/cordon/internal/policyload"
	"github.com/cordon/cordon/internal/wire"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// newTarget resolves the image of job in the form that selected takes.
func (c *Config) newTarget(
	ctx context.Context, job *job, selected engine.Engine, capabilities engine.Capabilities,
) (*target, error) {
	ref, err := chooseImage(job.request.Image, selected.Name(), capabilities)
	if err != nil {
		return nil, err
	}
	ceiling := job.policy.Ceiling
	created := &target{engine: selected, capabilities: capabilities}
	switch {
	case ref == api.HostImage:
		created.hostImage, err = c.buildHostImage(job)
		if err == nil {
			created.image = created.hostImage.Image
		}
	case job.dryRun:
		created.image, err = &engine.Image{Ref: ref}, checkImage(ceiling, ref)
	default:
		created.image, err = c.fetchImage(ctx, ceiling, images.Request{
			Ref:          ref,
			Capabilities: capabilities,
			AddNote:      func(note string) { created.notes = append(created.notes, note) },
			NewContextFilter: func() (images.ContextFilter, error) {
				return c.newContextFilter(ctx, job.policy.Files, job.secretFiles), nil
			},
		})
	}
	if err != nil {
		return nil, err
	}
	return created, nil
}

// chooseImage returns requested, or the engine's default image if that is empty.
func chooseImage(requested, engineName string, capabilities engine.Capabilities) (string, error) {
	switch {
	case requested == "" && capabilities.SupportsHostPaths:
		return api.HostImage, nil
	case requested == "" && capabilities.Form == engine.FormReference:
		return "", api.NewInvalidArgumentError("the "+engineName+" engine needs an image",
			"Name one in a registry with --image, or with the `image` setting.")
	case requested == api.HostImage && !capabilities.SupportsHostPaths:
		return "", api.NewMissingDependencyError(
			"the "+engineName+" engine cannot see this machine's files here, so it cannot run the host image",
			"Use --image default, or name another image.")
	default:
		return cmp.Or(requested, images.Default), nil
	}
}

func (c *Config) buildHostImage(job *job) (*hostimage.Image, error) {
	if err := job.policy.Ceiling.CheckImage(api.HostImage); err != nil {
		return nil, err
	}
	return hostimage.Build(hostimage.Request{
		Environ:      os.Environ(),
		Home:         getSandboxUser(c.Tree.Root).home,
		Root:         c.Tree.Root,
		Toolchains:   job.request.Toolchains,
		MaskCacheDir: filepath.Join(c.Tree.GetCacheDir(), "masks"),
	})
}

// checkImage fails if ceiling forbids ref, as far as that can be told without fetching the image.
func checkImage(ceiling *policy.Ceiling, ref string) error {
	switch images.Classify(ref) {
	case images.KindReference, images.KindArchive:
		return ceiling.CheckImage(ref, images.ListReferenceAliases(ref)...)
	case images.KindDockerfile:
		return ceiling.CheckBuild()
	default:
		return nil
	}
}

// fetchImage pulls, builds or finds request.Ref. Every image other than the host's goes through it, so that the
// ceiling holds for every caller.
func (c *Config) fetchImage(
	ctx context.Context,
	ceiling *policy.Ceiling,
	request images.Request,
) (*engine.Image, error) {
	if err := checkImage(ceiling, request.Ref); err != nil {
		return nil, err
	}
	request.Root = cmp.Or(c.Tree.Root, c.Tree.WorkingDir)
	request.CacheDir = c.Tree.GetImageDir()
	request.Progress = c.Progress
	request.Log = logWriter(c.Notify)
	request.CheckBuild = ceiling.CheckBuild
	request.CheckReference = func(ref string) error { return ceiling.CheckImage(ref, images.ListReferenceAliases(ref)...) }
	for _, candidate := range c.Engines {
		if imageStore, ok := candidate.(engine.ImageStore); ok {
			request.ImageStore = imageStore
		}
	}
	image, err := images.Resolve(ctx, request)
	if err != nil {
		return nil, err
	}
	image.Env = slices.DeleteFunc(slices.Clone(image.Env), wire.IsUnwritableImageVariable)
	return image, nil
}

// RefreshImage pulls or builds ref again, and returns its pinned name.
func (r *Runner) RefreshImage(ctx context.Context, ref string) (string, error) {
	ceiling, err := policyload.ReadCeiling()
	if err != nil {
		return "", err
	}
	image, err := r.config.fetchImage(ctx, ceiling, images.Request{
		Ref:              ref,
		Capabilities:     engine.Capabilities{Form: engine.FormDaemon, Platform: "linux/" + runtime.GOARCH},
		Refresh:          true,
		AddNote:          r.config.Notify,
		NewContextFilter: func() (images.ContextFilter, error) { return r.config.loadContextFilter(ctx) },
	})
	if err != nil {
		return "", err
	}
	return image.Ref, nil
}

// logWriter is an io.Writer that calls itself with each line that is not blank.
type logWriter func(line string)

func (w logWriter) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		if trimmed := strings.TrimSpace(line); trimmed != "" {
			w(trimmed)
		}
	}
	return len(p), nil
}
