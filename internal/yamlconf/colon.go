package yamlconf

import "strings"

// colonMask is a Unicode noncharacter that replaces a colon during tokenization.
//
// In YAML a colon with no space after it is part of a plain scalar, as in
// {allow: [db.example.com:5432]}. Inside a flow mapping, goccy/go-yaml 1.19
// tokenizes every such colon as a key separator.
const colonMask = "\uFDD0"

// maskScalarColons replaces each colon of content that cannot separate a key from its value.
func maskScalarColons(content string) string {
	var masked strings.Builder
	for {
		before, after, found := strings.Cut(content, ":")
		masked.WriteString(before)
		if !found {
			return masked.String()
		}
		// JSON needs no space after a quoted key.
		trimmed := strings.TrimRight(before, " \t\n")
		followsQuote := strings.HasSuffix(trimmed, `"`) || strings.HasSuffix(trimmed, "'")
		if followsQuote || after == "" || strings.ContainsAny(after[:1], " \t\n,[]{}\"'") {
			masked.WriteByte(':')
		} else {
			masked.WriteString(colonMask)
		}
		content = after
	}
}

func unmaskColons(s string) string { return strings.ReplaceAll(s, colonMask, ":") }

// splitCompactEntry reads {key:value} as {key: value}. Strictly it is one key
// with a null value, which would drop the value without an error.
func splitCompactEntry(key, nullValue *Node) (*Node, *Node) {
	name, value, found := strings.Cut(key.plainText, ":")
	if !found {
		return key, nullValue
	}
	return &Node{Kind: Scalar, Source: key.Source, Text: name, nodeCount: 1},
		&Node{Kind: Scalar, Source: key.Source, Text: value, plainText: value, nodeCount: 1}
}
