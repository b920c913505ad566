package policyload

import (
	"os"
	"slices"

	"github.com/cordon/cordon/internal/trust"
	"github.com/cordon/cordon/internal/yamlconf"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// maxUntrustedLines bounds the lines of one file that an error names.
const maxUntrustedLines = 20

// newTrustRequest returns what the repository's policy file, parsed as repository, grants beyond user.
func newTrustRequest(file *yamlconf.File, repository, user *policy.Layer) trust.Request {
	request := trust.Request{
		File:       file.Name,
		Content:    file.Data,
		Statements: repository.ListEscalations(GetDefaultLimits(), user),
	}
	for _, declared := range repository.Secrets() {
		if declared.From.Command != "" {
			request.Commands = append(request.Commands, declared.From.Command)
		} else if declared.From.File != "" {
			request.PinnedPaths = append(request.PinnedPaths, declared.From.ResolveFilePath(os.Getenv("HOME")))
		}
	}
	return request
}

func (l *Loader) getTrustStore() trust.Store {
	return trust.Store{StateDir: l.Tree.StateDir, Root: l.Tree.Root}
}

// RevokeTrust removes all trust in the repository's files.
func (l *Loader) RevokeTrust() error { return l.getTrustStore().Revoke() }

// ReviewTrust returns the state of each file that needs trust: those in settings, and the repository's policy.
func (f *Files) ReviewTrust(settings ...trust.Request) []trust.Review {
	reviews := []trust.Review{}
	for _, request := range append(slices.Clip(settings), f.trustRequest) {
		if len(request.Statements) > 0 {
			reviewed := f.loader.getTrustStore().Review(request)
			reviewed.Trusted = reviewed.Trusted && f.ceiling.CheckTrust() == nil
			reviews = append(reviews, reviewed)
		}
	}
	return reviews
}

// AcceptTrust trusts the files that ReviewTrust returns, with their current content.
func (f *Files) AcceptTrust(settings ...trust.Request) error {
	if err := f.ceiling.CheckTrust(); err != nil {
		return err
	}
	return f.loader.getTrustStore().Accept(f.ReviewTrust(settings...))
}

// RequireTrust fails unless the files that ReviewTrust returns are trusted, or the user accepts them when asked.
// once is api.Request.Trust, which accepts them for one run.
func (f *Files) RequireTrust(once bool, settings ...trust.Request) error {
	if once {
		return f.ceiling.CheckTrustFlag()
	}
	untrusted := slices.DeleteFunc(
		f.ReviewTrust(settings...),
		func(reviewed trust.Review) bool { return reviewed.Trusted },
	)
	if len(untrusted) == 0 {
		return nil
	}
	const heading = "this repo's files ask for more than tightening, and are not trusted:\n"
	cause := heading + trust.FormatReviews(untrusted, maxUntrustedLines)
	if err := f.ceiling.CheckTrust(); err != nil {
		return api.NewInvalidArgumentError(cause+"\n"+err.Error(), "Move those lines to your own files, in ~/.config/cordon.")
	}
	confirm := f.loader.Confirm
	if confirm != nil && confirm(heading+trust.FormatReviews(untrusted, -1)+"\nTrust them, until they change?") {
		return f.loader.getTrustStore().Accept(untrusted)
	}
	fix := "Read them, then run `cordon policy trust`."
	if f.ceiling.CheckTrustFlag() == nil {
		fix += " Or add --trust to accept them for one run."
	}
	return api.NewInvalidArgumentError(cause, fix)
}
