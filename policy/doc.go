// Package policy defines what a sandbox may do.
//
// A Layer is the validated form of one policy file, of the flags or of an agent's grants. New merges layers under a
// Ceiling into a Policy, whose methods decide on connections, requests, commands and paths. Each decision names the
// rule that caused it. The package performs no I/O.
package policy
