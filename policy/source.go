package policy

import (
	"github.com/cordon/cordon/internal/srcloc"
	"github.com/cordon/cordon/internal/textutil"
)

// Source is the location of a rule or a setting. Its fields are File, a path or a label such as "--allow", and Line.
type Source = srcloc.Source

// Located is a Value with its Source. The zero Source means that the value is not set.
type Located[T any] = srcloc.Located[T]

// Error reports invalid user input, and maps to exit code 3. Its fields are Source, Problem and Fix.
type Error = srcloc.Error

func quote(input string) string { return textutil.QuoteInput(input) }

// locateAll pairs each of values with source.
func locateAll(values []string, source Source) []Located[string] {
	located := make([]Located[string], len(values))
	for i, value := range values {
		located[i] = Located[string]{Value: value, Source: source}
	}
	return located
}

func extractValues[T any](located []Located[T]) []T {
	values := make([]T, len(located))
	for i, item := range located {
		values[i] = item.Value
	}
	return values
}
