// Package api holds the data types of Cordon's public interface: the request, the result, audit events, and errors
// with their exit codes. It does no I/O.
package api
