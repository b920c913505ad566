package yamlconf

import (
	"bytes"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// SetKey returns the content of file with key set to value, which is one line of YAML.
//
// key is normalized. A dotted key matches both nested mappings and a literal dotted key; an absent key is appended
// literally. Only the top-level entry that contains key is printed from the AST, so that all other lines keep their
// formatting and comments. The caller must validate the result: an edit can, for example, remove an anchor.
func SetKey(file *File, key, value string) ([]byte, error) {
	content, err := setKeyInText(file.Name, DecodeText(file.Data), key, value)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(file.Data, []byte("\r\n")) {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	return []byte(content), nil
}

func setKeyInText(name, content, key, value string) (string, error) {
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	root, err := parseMapping(name, content)
	if err != nil {
		return "", err
	}
	if root == nil {
		return content + key + ": " + value + "\n", nil
	}
	index, pair := findPair(root, key)
	if pair == nil && !root.IsFlowStyle {
		indentation := strings.Repeat(" ", root.Values[0].Key.GetToken().Position.Column-1)
		return content + indentation + key + ": " + value + "\n", nil
	}
	replacement, err := parseMapping(name, key+": "+value)
	if err != nil {
		return "", err
	}
	if pair == nil {
		replacement.SetIsFlowStyle(true)
		root.Values = append(root.Values, replacement.Values...)
	} else {
		replaceValue(pair, replacement.Values[0].Value)
	}
	if root.IsFlowStyle {
		index = 0
	}
	return reprintEntry(content, root, index), nil
}

// parseMapping returns the root mapping of content with its comments, or nil if the root is not a mapping.
func parseMapping(name, content string) (*ast.MappingNode, error) {
	bodies, err := parseDocuments(name, content, parser.ParseComments)
	for _, body := range bodies {
		if mapping, ok := body.(*ast.MappingNode); ok {
			return mapping, nil
		}
	}
	return nil, err
}

// findPair returns the pair for key, or nil, and the index of the entry of mapping that contains it.
func findPair(mapping *ast.MappingNode, key string) (int, *ast.MappingValueNode) {
	for index, pair := range mapping.Values {
		pairKey := NormalizeKey(pair.Key.GetToken().Value)
		if pairKey == key {
			pair.IsFlowStyle = mapping.IsFlowStyle // the parser sets it only on the mapping
			return index, pair
		}
		nestedKey, hasPrefix := strings.CutPrefix(key, pairKey+".")
		nested, isMapping := pair.Value.(*ast.MappingNode)
		if !hasPrefix || !isMapping {
			continue
		}
		if _, found := findPair(nested, nestedKey); found != nil {
			return index, found
		}
	}
	return 0, nil
}

// replaceValue sets the value of pair, and keeps the comment at the end of the key's line.
func replaceValue(pair *ast.MappingValueNode, value ast.Node) {
	keyToken := pair.Key.GetToken()
	// In a flow mapping, the comment belongs to the mapping.
	for t := keyToken; !pair.IsFlowStyle && t != nil && t.Position.Line == keyToken.Position.Line; t = t.Next {
		if t.Type == token.CommentType {
			_ = value.SetComment(ast.CommentGroup([]*token.Token{t})) // SetComment never fails
		}
	}
	_ = pair.Key.SetComment(nil)
	pair.Value = value
}

// reprintEntry replaces the lines of root.Values[index] in content, or those of root if it is a flow mapping.
func reprintEntry(content string, root *ast.MappingNode, index int) string {
	lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
	var node ast.Node = root
	start := root.Start.Position.Line - 1
	end := len(lines)
	if !root.IsFlowStyle {
		pair := root.Values[index]
		pair.FootComment = nil
		node = pair
		start = pair.Key.GetToken().Position.Line - 1
		if index+1 < len(root.Values) {
			end = root.Values[index+1].Key.GetToken().Position.Line - 1
		}
	}
	root.Values[index].Comment = nil // the comment above the entry is outside the replaced lines
	printed := strings.Split(strings.TrimLeft(unmaskColons(node.String()), "\n"), "\n")
	end = start + len(trimTrailingComments(lines[start:end]))
	return strings.Join(slices.Replace(lines, start, end, trimTrailingComments(printed)...), "\n") + "\n"
}

// trimTrailingComments removes blank lines, comments and document markers from the end of lines.
func trimTrailingComments(lines []string) []string {
	for len(lines) > 1 {
		last := strings.TrimSpace(lines[len(lines)-1])
		if last != "" && last != "..." && last != "---" && !strings.HasPrefix(last, "#") {
			break
		}
		lines = lines[:len(lines)-1]
	}
	return lines
}
