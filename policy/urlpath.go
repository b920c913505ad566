package policy

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// urlPath is a request path, or a pattern for one, in the two forms in which a server can interpret it. An allow rule
// must match both forms, and a deny rule either.
type urlPath struct {
	// strict is percent-decoded once. An encoded slash stays within its segment.
	strict string
	// lenient is percent-decoded repeatedly, has slashes for backslashes, and omits ;parameters and empty segments.
	lenient string
}

const maxDecodePasses = 4

// parseURLPath returns false for an ambiguous path, such as one with a .. segment in any encoding.
func parseURLPath(escaped string) (parsed urlPath, isUnambiguous bool) {
	if !strings.HasPrefix(escaped, "/") {
		return urlPath{}, false
	}
	segments := strings.Split(escaped, "/")
	for i, segment := range segments {
		decoded, err := url.PathUnescape(segment)
		if err != nil {
			return urlPath{}, false
		}
		segments[i] = strings.ReplaceAll(decoded, "/", "%2F")
	}
	parsed.strict = strings.Join(segments, "/")
	decoded, isUnambiguous := decodeRepeatedly(parsed.strict)
	segments = segments[:0]
	for segment := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		segment, _, _ = strings.Cut(segment, ";")
		if segment == "" {
			continue
		}
		if strings.Trim(segment, ". ") == "" || strings.ContainsFunc(segment, isASCIIControl) {
			isUnambiguous = false
		}
		segments = append(segments, segment)
	}
	parsed.lenient = "/" + strings.Join(segments, "/")
	return parsed, isUnambiguous
}

func isASCIIControl(r rune) bool { return r < ' ' || r == 0x7f }

// decodeRepeatedly percent-decodes s until it is stable, and returns false if that exceeds maxDecodePasses.
// An invalid escape is kept, and does not prevent decoding the others.
func decodeRepeatedly(s string) (string, bool) {
	for range maxDecodePasses {
		parts := strings.Split(s, "%")
		changed := false
		for i := 1; i < len(parts); i++ {
			parts[i] = "%" + parts[i]
			decoded, err := url.PathUnescape(parts[i])
			if err == nil {
				parts[i] = decoded
				changed = true
			}
		}
		if !changed {
			return s, true
		}
		s = strings.Join(parts, "")
	}
	return s, false
}

func parsePathPattern(input string, source Source) (urlPath, error) {
	pattern, isUnambiguous := parseURLPath(strings.TrimSpace(input))
	hasEncodedWildcard := strings.Count(pattern.lenient, "*") != strings.Count(input, "*")
	if !isUnambiguous || hasEncodedWildcard || strings.ContainsAny(input, `?#;\`) ||
		!isValidGlob(pattern.strict) || !isValidGlob(pattern.lenient) {
		return urlPath{}, source.NewError(quote(input)+" is not a pattern for a request's path",
			`Start with /, and omit the query and any .. segment, as in "/repos/acme/**".`)
	}
	return pattern, nil
}

// matchesAllForms reports whether the pattern p matches both forms of request.
func (p urlPath) matchesAllForms(request urlPath) bool {
	return doublestar.MatchUnvalidated(p.strict, request.strict) && doublestar.MatchUnvalidated(p.lenient, request.lenient)
}

// matchesAnyForm reports whether the pattern p matches either form of request, ignoring case.
func (p urlPath) matchesAnyForm(request urlPath) bool {
	return doublestar.MatchUnvalidated(strings.ToLower(p.strict), strings.ToLower(request.strict)) ||
		doublestar.MatchUnvalidated(strings.ToLower(p.lenient), strings.ToLower(request.lenient))
}

// getLiteralPrefix returns the leading segments of the pattern p that have no metacharacters, in lower case.
func (p urlPath) getLiteralPrefix() string {
	segments := strings.Split(strings.TrimSuffix(strings.ToLower(p.lenient), "/"), "/")
	firstGlob := slices.IndexFunc(segments, func(segment string) bool { return !isLiteral(segment) })
	if firstGlob >= 0 {
		segments = segments[:firstGlob]
	}
	return strings.Join(segments, "/")
}
