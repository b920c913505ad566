package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/git"
	"github.com/cordon/cordon/sandbox/api"
)

// The oldest version of git that works.
const minGitMajor, minGitMinor = 2, 34

// Diagnosis holds the results of Doctor.
type Diagnosis struct {
	Machine []api.CheckResult `json:"machine"`
	Engines []EngineDiagnosis `json:"engines"`
}

// EngineDiagnosis holds the results of one engine's checks.
type EngineDiagnosis struct {
	Name   string            `json:"name"`
	Works  bool              `json:"works"`
	Checks []api.CheckResult `json:"findings"`
}

// Doctor checks what runs depend on. The error says why no run can start with engineName, which is as in
// api.Request.Engine, if that is so.
func (r *Runner) Doctor(ctx context.Context, engineName string, config api.EngineConfig) (*Diagnosis, error) {
	config.CacheDir = r.config.Tree.GetCacheDir()
	diagnosis := &Diagnosis{Machine: []api.CheckResult{checkGit(ctx), checkStateDir(r.config.Tree.StateDir)}}
	for _, candidate := range r.config.Engines {
		checks := candidate.Probe(ctx, config)
		works := !slices.ContainsFunc(checks, hasFailed)
		diagnosis.Engines = append(diagnosis.Engines, EngineDiagnosis{Name: candidate.Name(), Works: works, Checks: checks})
	}
	engineErr := applyEngineSetting(diagnosis.Engines, engineName)
	if index := slices.IndexFunc(diagnosis.Machine, hasFailed); index >= 0 {
		return diagnosis, api.NewMissingDependencyError(diagnosis.Machine[index].Detail, diagnosis.Machine[index].Fix)
	}
	return diagnosis, engineErr
}

// applyEngineSetting changes failed checks to api.CheckUnavailable, unless they prevent a run from starting on the
// engine that setting selects. It returns an error in that case.
func applyEngineSetting(engines []EngineDiagnosis, setting string) error {
	candidates := []string{strings.ToLower(setting)}
	if setting == "" || strings.EqualFold(setting, api.AutoEngine) {
		candidates = autoEngines
	}
	canRun := slices.ContainsFunc(engines, func(diagnosed EngineDiagnosis) bool {
		return diagnosed.Works && slices.Contains(candidates, diagnosed.Name)
	})
	for _, diagnosed := range engines {
		if !canRun && slices.Contains(candidates, diagnosed.Name) {
			continue
		}
		for index, check := range diagnosed.Checks {
			if check.Status == api.CheckFailed {
				diagnosed.Checks[index].Status = api.CheckUnavailable
			}
		}
	}
	if canRun {
		return nil
	}
	return api.NewMissingDependencyError(
		"no engine that the settings select works on this machine: "+strings.Join(candidates, ", "),
		"Apply the fix for the failed check, or select a working engine with `cordon config set engine NAME`.")
}

func hasFailed(check api.CheckResult) bool { return check.Status == api.CheckFailed }

func checkGit(ctx context.Context) api.CheckResult {
	fix := fmt.Sprintf("Install git %d.%d or newer.", minGitMajor, minGitMinor)
	version, err := git.Repo{Dir: "/", Isolated: true}.OutputText(ctx, "version")
	if err != nil {
		err = api.NewMissingDependencyError("git does not run: "+err.Error(), fix)
	} else if !isSupportedGit(version) {
		err = api.NewMissingDependencyError(version+" is too old", fix)
	}
	return api.NewCheckResult("git", version, api.CheckFailed, err)
}

// isSupportedGit reports whether version, the output of `git version`, is recent enough.
func isSupportedGit(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	return slices.Compare([]int{major, minor}, []int{minGitMajor, minGitMinor}) >= 0
}

func checkStateDir(dir string) api.CheckResult {
	err := probeWritable(dir)
	if err != nil {
		err = api.NewMissingDependencyError(err.Error(), "Set CORDON_HOME to a directory that you can write.")
	}
	return api.NewCheckResult("state directory", dir, api.CheckFailed, err)
}

func probeWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}
