package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/engine"
	"github.com/cordon/cordon/internal/hostimage"
	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

// autoEngines are the engines that api.AutoEngine tries, in order.
var autoEngines = []string{"native", "docker"}

// target is the engine and the image that a run uses.
type target struct {
	engine       engine.Engine
	capabilities engine.Capabilities
	image        *engine.Image
	// hostImage is set if image is the host image.
	hostImage *hostimage.Image
	// notes are for the run's result.
	notes []string
}

func (t *target) usesHostImage() bool { return t.hostImage != nil }

// describe names the engine and the image in result.
func (t *target) describe(result *api.Result) {
	result.Engine = t.engine.Name()
	result.Image = t.image.Ref
	result.AddNotes(t.notes...)
}

// release unlocks the cached layers of the image.
func (t *target) release() { t.hostImage.Release() }

// findEngine returns the configured engine called name.
func (c *Config) findEngine(name string) (engine.Engine, error) {
	names := []string{api.AutoEngine}
	for _, candidate := range c.Engines {
		if strings.EqualFold(candidate.Name(), name) {
			return candidate, nil
		}
		names = append(names, candidate.Name())
	}
	return nil, api.NewInvalidArgumentError(
		fmt.Sprintf("there is no engine %q", name),
		textutil.SuggestChoice(name, names),
	)
}

// engineSelector goes through the engines that a job may use, best first.
type engineSelector struct {
	config Config
	job    *job
	// remaining are the names of the engines not tried yet, and failures the errors of the others.
	remaining []string
	failures  []error
}

func newEngineSelector(config Config, job *job) *engineSelector {
	names := []string{job.request.Engine}
	if job.request.Engine == "" || strings.EqualFold(job.request.Engine, api.AutoEngine) {
		names = slices.DeleteFunc(slices.Clone(autoEngines), func(name string) bool {
			_, err := config.findEngine(name)
			return err != nil
		})
	}
	return &engineSelector{config: config, job: job, remaining: names}
}

func (s *engineSelector) hasNext() bool { return len(s.remaining) > 0 }

func (s *engineSelector) addFailure(err error) { s.failures = append(s.failures, err) }

// selectNext returns the next engine that the ceiling permits and that is reachable, with the job's image for it.
func (s *engineSelector) selectNext(ctx context.Context) (*target, error) {
	engineConfig := s.job.request.EngineConfig
	for s.hasNext() {
		candidate, err := s.config.findEngine(s.remaining[0])
		if err != nil {
			return nil, err
		}
		s.remaining = s.remaining[1:]
		if err := s.job.policyFiles.CheckEngine(candidate.Name(), engineConfig); err != nil {
			s.addFailure(err)
			continue
		}
		capabilities, err := candidate.GetCapabilities(ctx, engineConfig)
		if err != nil {
			s.addFailure(err)
			continue
		}
		if len(s.failures) > 0 {
			s.config.Notify(fmt.Sprintf("using the %s engine, because %v", candidate.Name(), s.failures[0]))
		}
		return s.config.newTarget(ctx, s.job, candidate, capabilities)
	}
	return nil, joinEngineFailures(s.failures)
}

// joinEngineFailures returns one error for all engines. The first engine's fix comes first.
func joinEngineFailures(failures []error) error {
	joined := api.Explain(failures[0])
	for _, failure := range failures[1:] {
		next := api.Explain(failure)
		if joined.Reason == api.ReasonBadInput { // the ceiling forbids the first engine, so the next one decides
			joined.Reason = next.Reason
		}
		joined.Cause += "; and " + next.Cause
		joined.Fix += " Or: " + next.Fix
	}
	return &joined
}

// startError wraps the error of a sandbox that did not start, and so ran no workload.
type startError struct{ error }

func (e startError) Unwrap() error { return e.error }

func isStartError(err error) bool {
	_, found := errors.AsType[startError](err)
	return found
}
