package yamlconf

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/textutil"
)

// The limits of a YAML file.
const (
	// MaxFileSize is in bytes.
	MaxFileSize  = 4 << 20
	maxDepth     = 32
	maxNodeCount = 1_000_000 // with aliases expanded
)

// Parse parses data, which must contain at most one YAML document. An empty document is a Null node. file is the
// name for source locations.
func Parse(file string, data []byte) (*Node, error) {
	root := &Node{Source: srcloc.Source{File: file}}
	if len(data) > MaxFileSize {
		return nil, root.NewError(fmt.Sprintf("the file is larger than %d MB", MaxFileSize>>20), "Make it smaller.")
	}
	bodies, err := parseDocuments(file, DecodeText(data), 0)
	if err != nil {
		return nil, err
	}
	builder := nodeBuilder{file: file, anchors: map[string]*Node{}}
	for _, body := range bodies {
		if root.Kind != Null {
			return nil, builder.newNode(body).NewError("a second YAML document starts here", "Remove the --- line above it.")
		}
		root, err = builder.buildNode(body, 0)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// parseDocuments returns the AST of each non-empty document in content. Scalars in it contain colonMask.
func parseDocuments(file, content string, mode parser.Mode) (bodies []ast.Node, err error) {
	if strings.Contains(content, colonMask) {
		return nil, srcloc.Source{File: file}.NewError("the file contains the Unicode noncharacter U+FDD0",
			"Remove that character.")
	}
	defer func() {
		if recover() != nil { // the library panics on some malformed input
			err = newSyntaxError(file, content, nil)
		}
	}()
	tokens := lexer.Tokenize(maskScalarColons(content))
	if err := checkNesting(file, tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, mode)
	if err != nil {
		return nil, newSyntaxError(file, content, err)
	}
	for _, document := range parsed.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, document.Body)
		}
	}
	return bodies, nil
}

// newSyntaxError reports the first typical copy-and-paste mistake in content, or else cause, which may be nil.
func newSyntaxError(file, content string, cause error) error {
	const prefix = "this is not valid YAML"
	for index, line := range strings.Split(content, "\n") {
		problem, fix := diagnoseLine(line)
		if problem != "" {
			return srcloc.Source{File: file, Line: index + 1}.NewError(prefix+": "+problem, fix)
		}
	}
	err := &srcloc.Error{Source: srcloc.Source{File: file}, Problem: prefix,
		Fix: `Indent with spaces, close every bracket and quote, and quote a value that starts with * or contains ": ".`}
	if syntaxErr, ok := errors.AsType[yaml.Error](cause); ok {
		err.Source.Line = syntaxErr.GetToken().Position.Line
		err.Problem += ": " + textutil.EscapeLine(textutil.Truncate(unmaskColons(syntaxErr.GetMessage()), 200))
	}
	return err
}

func diagnoseLine(line string) (problem, fix string) {
	switch {
	case strings.HasPrefix(line, "```"):
		return "the line is a Markdown code fence", "Remove the lines that start with ```."
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\u00a0"), strings.Contains(line, ":\u00a0"):
		return "the line has a no-break space (U+00A0)", "Replace it with a plain space."
	case strings.HasPrefix(line, "\t") && strings.TrimSpace(line) != "":
		return "the line is indented with a tab", "Indent with spaces."
	default:
		return "", ""
	}
}

// checkNesting runs before the parser, whose cost is quadratic in the nesting depth.
func checkNesting(file string, tokens token.Tokens) error {
	var flowDepth, blockDepth int
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth--
		case token.SequenceEntryType, token.MappingKeyType:
			blockDepth++
		default:
			blockDepth = 0
		}
		if flowDepth > maxDepth || blockDepth > maxDepth {
			return newDepthError(srcloc.Source{File: file, Line: t.Position.Line})
		}
	}
	return nil
}

func newDepthError(source srcloc.Source) error {
	return source.NewError(fmt.Sprintf("values are nested more than %d deep", maxDepth), "Flatten them.")
}

// nodeBuilder converts the library's AST to Nodes.
type nodeBuilder struct {
	file    string
	anchors map[string]*Node
}

// newNode returns a Null node at the location of astNode.
func (b nodeBuilder) newNode(astNode ast.Node) *Node {
	return &Node{Source: srcloc.Source{File: b.file, Line: astNode.GetToken().Position.Line}, nodeCount: 1}
}

func (b nodeBuilder) buildNode(astNode ast.Node, depth int) (*Node, error) {
	node := b.newNode(astNode)
	if depth > maxDepth {
		return nil, newDepthError(node.Source)
	}
	var err error
	switch astNode := astNode.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		node, err = b.buildNode(astNode.Value, depth+1)
		b.anchors[astNode.Name.GetToken().Value] = node
	case *ast.AliasNode:
		name := astNode.Value.GetToken().Value
		if b.anchors[name] == nil {
			return nil, node.NewError("YAML reads a leading * as an alias, and there is no such anchor",
				fmt.Sprintf("Put quotes around it: %q.", "*"+unmaskColons(name)))
		}
		node = b.anchors[name]
	case *ast.TagNode:
		if astNode.Start.Value != "!!str" {
			return nil, node.NewError(fmt.Sprintf("YAML reads %q as a tag", unmaskColons(astNode.Start.Value)),
				"Put quotes around a value that starts with !.")
		}
		return b.buildNode(astNode.Value, depth+1)
	case *ast.MappingKeyNode:
		return b.buildNode(astNode.Value, depth+1)
	case *ast.LiteralNode:
		node.Kind = Scalar
		node.Text = unmaskColons(astNode.Value.Value)
	case *ast.SequenceNode:
		err = b.buildList(node, astNode, depth)
	case *ast.MappingNode:
		err = b.buildMap(node, astNode, depth)
	default:
		scalar := astNode.GetToken()
		node.Kind = Scalar
		node.Text = unmaskColons(scalar.Value)
		if scalar.Type == token.StringType {
			node.plainText = unmaskColons(strings.TrimSpace(scalar.Origin))
		}
	}
	if err != nil {
		return nil, err
	}
	if node.nodeCount > maxNodeCount {
		return nil, node.NewError(fmt.Sprintf("this expands to more than %d values", maxNodeCount), "Use fewer aliases.")
	}
	return node, nil
}

func (b nodeBuilder) buildList(node *Node, sequence *ast.SequenceNode, depth int) error {
	node.Kind = List
	for _, value := range sequence.Values {
		item, err := b.buildNode(value, depth+1)
		if err != nil {
			return err
		}
		node.Items = append(node.Items, item)
		node.nodeCount += item.nodeCount
	}
	return nil
}

func (b nodeBuilder) buildMap(node *Node, mapping *ast.MappingNode, depth int) error {
	node.Kind = Map
	var mergedEntries []Entry
	seen := map[string]bool{}
	for _, pair := range mapping.Values {
		key, err := b.buildNode(pair.Key, depth+1)
		if err != nil {
			return err
		}
		value, err := b.buildNode(pair.Value, depth+1)
		if err != nil {
			return err
		}
		node.nodeCount += value.nodeCount
		if node.nodeCount > maxNodeCount {
			return nil // buildNode reports it
		}
		if mapping.IsFlowStyle && value.Kind == Null {
			key, value = splitCompactEntry(key, value)
		}
		switch {
		case pair.Key.IsMergeKey() && value.Kind == Map:
			mergedEntries = append(mergedEntries, value.Entries...)
		case key.Kind != Scalar || seen[key.Text]:
			return key.NewError("a mapping key must be a unique scalar", "Remove or rename it.")
		default:
			seen[key.Text] = true
			node.Entries = append(node.Entries, Entry{Key: key.Text, Source: key.Source, Value: value})
		}
	}
	for _, entry := range mergedEntries {
		if !seen[entry.Key] {
			seen[entry.Key] = true
			node.Entries = append(node.Entries, entry)
		}
	}
	return nil
}
