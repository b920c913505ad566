// Package guest implements PID 1 of every sandbox. It starts the workload without
// privileges and forwards its network connections to the host. See docs/guest.md.
package guest
