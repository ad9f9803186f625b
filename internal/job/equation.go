package job

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
)

// EquationFile reports whether the value of --equation names a file, and is not the text itself.
func EquationFile(value string) bool {
	_, err := os.Stat(value)
	return err == nil || !strings.Contains(value, "=")
}

// ReadEquation parses a text, or the file of that name.
func ReadEquation(value string) (*dynainfer.Equation, error) {
	if !EquationFile(value) {
		return equation.Parse(value)
	}
	file, err := os.Open(value)
	if err != nil {
		return nil, fmt.Errorf("%w, and it is no equation such as x' = -k*x", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), equation.MaxLength+1))
	if err != nil {
		return nil, err
	}
	e, err := equation.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", value, err)
	}
	return e, nil
}
