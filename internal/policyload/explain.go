package policyload

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// ExplainTarget returns the decision of rules for target, which is HOST[:PORT], [METHOD] URL, a path or a command
// line. The prefix file: or cmd: says which.
func (l *Loader) ExplainTarget(rules *policy.Policy, target string) (policy.Explanation, error) {
	words := strings.Fields(target)
	kind, rest, _ := strings.Cut(target, ":")
	switch {
	case len(words) == 0:
		return policy.Explanation{}, api.NewInvalidArgumentError(
			"the target is empty",
			"Name a host, a URL, a path or a command.",
		)
	case kind == "cmd":
		return rules.ExplainCommand(strings.Fields(rest)), nil
	case kind == "file":
		return l.explainFile(rules, rest)
	case len(words) == 2 && policy.IsMethod(words[0]):
		return rules.ExplainNetwork(words[0], words[1])
	case l.looksLikeFile(rules, target):
		return l.explainFile(rules, target)
	case len(words) > 1:
		return rules.ExplainCommand(words), nil
	default:
		return rules.ExplainNetwork("", words[0])
	}
}

func (l *Loader) looksLikeFile(rules *policy.Policy, target string) bool {
	first, _, hasSlash := strings.Cut(target, "/")
	if strings.Contains(first, ":") {
		return false
	}
	if _, err := os.Lstat(l.Tree.ResolvePath(target)); err == nil {
		return true
	}
	if strings.Contains(first, " ") {
		return false
	}
	// No host starts with a dot, and a host with a path after it contains one.
	if strings.HasPrefix(first, ".") || hasSlash && !strings.Contains(first, ".") {
		return true
	}
	return !hasSlash && rules.ExplainFile(filepath.Join(l.Tree.GetSubdir(), target)).Source != policy.Source{}
}

func (l *Loader) explainFile(rules *policy.Policy, name string) (policy.Explanation, error) {
	relative, inside := l.Tree.RelativizePath(name)
	if !inside {
		return policy.Explanation{}, api.NewInvalidArgumentError(fmt.Sprintf("%q is outside the workspace", name),
			"File rules cover the workspace. Outside it, a run sees its image and what --mount shows.")
	}
	return rules.ExplainFile(relative), nil
}

// SuggestRules returns the smallest additions to rules that would have allowed denials.
func SuggestRules(rules *policy.Policy, denials []api.Denial) policy.Suggestions {
	suggester := policy.NewRuleSuggester(rules)
	byTarget := func(a, b api.Denial) int { return strings.Compare(a.Target, b.Target) }
	for _, denial := range slices.SortedFunc(slices.Values(denials), byTarget) {
		if denial.Kind == api.KindNetwork || denial.Kind == api.KindRequest {
			suggester.AddDenial(denial.Target, denial.Fix)
		} else {
			suggester.SkipDenial(denial.Kind+" "+denial.Target, "no allow rule lifts this. "+denial.Fix)
		}
	}
	return suggester.Suggestions
}
