// Package srcloc defines source locations, and the values and errors that carry one. The packages policy and
// yamlconf share these types, and neither imports the other.
package srcloc

import (
	"fmt"
)

// Source is the location of a rule or a setting.
type Source struct {
	// File is a path, or a label such as "--allow" for input that is not a file.
	File string `json:"file"`
	// Line is 1-based, or 0 if unknown.
	Line int `json:"line,omitempty"`
}

// IsZero reports whether s names no location.
func (s Source) IsZero() bool { return s == Source{} }

// String returns FILE:LINE, or FILE if the line is unknown.
func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// NewError returns an *Error at s.
func (s Source) NewError(problem, fix string) error {
	return &Error{Source: s, Problem: problem, Fix: fix}
}

// Located is a value with its source location.
type Located[T any] struct {
	Value  T      `json:"value"`
	Source Source `json:"source"`
}

// IsSet reports whether the value was set explicitly.
func (l Located[T]) IsSet() bool { return !l.Source.IsZero() }

// GetFields returns pointers to both fields, for a decoder that does not know T.
func (l *Located[T]) GetFields() (value any, source *Source) { return &l.Value, &l.Source }

// Error reports invalid user input. It maps to exit code 3.
type Error struct {
	Source  Source
	Problem string
	// Fix is the next step for the user.
	Fix string
}

func (e *Error) Error() string { return e.Source.String() + ": " + e.Problem }
