package yamlconf

import (
	"strings"

	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/textutil"
)

// Kind is the type of a Node.
type Kind uint8

// The kinds of Node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is a YAML value with its source location. Aliases and merge keys are resolved.
type Node struct {
	Kind   Kind
	Source srcloc.Source
	// Text is the value of a Scalar, without its quotes.
	Text    string
	Items   []*Node
	Entries []Entry
	// plainText is the source text of an unquoted Scalar, including its line breaks.
	plainText string
	// nodeCount is the size of the subtree, including this node.
	nodeCount int
}

// Entry is one key-value pair of a Map.
type Entry struct {
	Key    string
	Source srcloc.Source
	Value  *Node
}

// NormalizeKey returns the canonical form of key: lower case, with _ for -.
func NormalizeKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") }

// NewError returns an error at the location of n.
func (n *Node) NewError(problem, fix string) error { return n.Source.NewError(problem, fix) }

// FindKey returns the location of the key at the given path of normalized keys, or the zero Source if it is absent.
func (n *Node) FindKey(keys ...string) srcloc.Source {
	for _, entry := range n.Entries {
		if NormalizeKey(entry.Key) != keys[0] {
			continue
		}
		if len(keys) == 1 {
			return entry.Source
		}
		return entry.Value.FindKey(keys[1:]...)
	}
	return srcloc.Source{}
}

// DecodeEnum returns the element of choices that the scalar n names, ignoring case.
func (n *Node) DecodeEnum(choices ...string) (string, error) {
	var word srcloc.Located[string]
	if err := n.Decode(&word); err != nil {
		return "", err
	}
	return srcloc.MatchEnum(word, choices...)
}

// describeValue names n in a type mismatch error.
func (n *Node) describeValue() string {
	switch n.Kind {
	case List:
		return "a list"
	case Map:
		return "a mapping"
	default:
		return textutil.QuoteInput(n.Text)
	}
}
