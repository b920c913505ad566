// Package seccomptest runs seccomp programs in a BPF virtual machine, for tests.
package seccomptest
