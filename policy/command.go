package policy

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/textutil"
)

// CommandRule denies the programs whose command line matches Pattern.
type CommandRule struct {
	Pattern string `json:"pattern"`
	Source  Source `json:"source"`
}

// FindCommandRule returns the first rule that denies the command line args.
func (p *Policy) FindCommandRule(args []string) (CommandRule, bool) {
	for _, rule := range p.DeniedCommands {
		if MatchCommand(rule.Pattern, args) {
			return rule, true
		}
	}
	return CommandRule{}, false
}

// MatchCommand reports whether args starts with the words of pattern.
//
// The first word matches the program's base name. A lone * matches any number of arguments, and a * within a word
// matches any text. Options may occur between the words, so "git push" matches "git -C dir push origin". An option
// in pattern matches at any later position.
func MatchCommand(pattern string, args []string) bool {
	words := strings.Fields(pattern)
	if len(words) == 0 || len(args) == 0 || !matchWildcard(path.Base(words[0]), path.Base(args[0])) {
		return false
	}
	// reachable[i] is true if the words so far can consume exactly args[:i].
	reachable := make([]bool, len(args)+1)
	reachable[1] = true
	for _, word := range words[1:] {
		skipArguments(reachable, args, word == "*" || isOption(word))
		if word == "*" {
			continue
		}
		for i, arg := range slices.Backward(args) {
			reachable[i+1] = reachable[i] && matchWildcard(word, arg)
		}
	}
	return slices.Contains(reachable, true)
}

// skipArguments extends reachable over options and their values, or over all arguments if skipAll is set.
func skipArguments(reachable []bool, args []string, skipAll bool) {
	for i, arg := range args {
		if !reachable[i] || !skipAll && !isOption(arg) {
			continue
		}
		reachable[i+1] = true
		mayTakeValue := !strings.Contains(arg, "=") && !strings.HasPrefix(arg, "--no-")
		if mayTakeValue && i+1 < len(args) {
			reachable[i+2] = true
		}
	}
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// matchWildcard reports whether text matches pattern, in which * matches any substring.
func matchWildcard(pattern, text string) bool {
	pattern = norm.NFC.String(pattern)
	text = norm.NFC.String(text)
	prefix, rest, hasWildcard := strings.Cut(pattern, "*")
	if !hasWildcard {
		return pattern == text
	}
	text, matched := strings.CutPrefix(text, prefix)
	for matched {
		var literal string
		literal, rest, hasWildcard = strings.Cut(rest, "*")
		if !hasWildcard {
			return strings.HasSuffix(text, literal)
		}
		_, text, matched = strings.Cut(text, literal)
	}
	return false
}

func compileCommandRules(patterns []Located[string]) ([]CommandRule, error) {
	var rules []CommandRule
	for _, pattern := range patterns {
		words := strings.Fields(pattern.Value)
		if len(words) == 0 {
			return nil, pattern.Source.NewError("the command is empty", `Write one such as "git push *".`)
		}
		if err := validateCommandPattern(pattern, words); err != nil {
			return nil, err
		}
		rules = append(rules, CommandRule{Pattern: strings.Join(words, " "), Source: pattern.Source})
	}
	return rules, nil
}

// validateCommandPattern fails for shell syntax in words, which no argument list contains.
func validateCommandPattern(pattern Located[string], words []string) error {
	if err := srcloc.CheckPatternText(pattern.Value, pattern.Source); err != nil {
		return err
	}
	for _, word := range words {
		var fix string
		switch {
		case slices.Contains([]string{"|", "||", "&&", ">", ">>", "<"}, word), strings.HasSuffix(word, ","):
			fix = "A pattern matches one program and its arguments. List each command as a separate item."
		case textutil.StartsWithTypographicQuote(word), textutil.StartsWithAny(word, `"'`):
			fix = "A pattern matches arguments without their quotes. Remove the quotes; * matches any text."
		case textutil.StartsWithAny(word, "‐‑‒–—−"):
			fix = "Write options with plain hyphens (-)."
		default:
			continue
		}
		return pattern.Source.NewError("invalid word "+quote(word)+" in the command pattern "+quote(pattern.Value), fix)
	}
	return nil
}
