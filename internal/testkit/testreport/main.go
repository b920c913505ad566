// Command testreport summarizes the output of one or more `go test -json` commands, which it reads from stdin.
// It prints a line per package, the output of each failure, the skip reasons, and last the line
// "N passed, N failed, N skipped". It exits with code 1 if a test failed or the input contained no test.
package main

import (
	"fmt"
	"os"
)

func main() {
	report := newReport(os.Stdout)
	if err := report.readEvents(os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "testreport:", err)
		os.Exit(1)
	}
	report.printSummary()
	if !report.isSuccess() {
		os.Exit(1)
	}
}
