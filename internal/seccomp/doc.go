// Package seccomp assembles and installs classic BPF programs for seccomp(2).
package seccomp
