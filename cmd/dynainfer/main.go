// Command dynainfer finds the environments behind a set of trajectories and
// learns the dynamics of each. Run "dynainfer help" for its commands.
package main

import (
	"context"
	"os"

	"github.com/dynainfer-go/dynainfer/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
