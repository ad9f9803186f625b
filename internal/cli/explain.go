package cli

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
	"github.com/dynainfer-go/dynainfer/internal/report"
)

func (a *app) explain() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain RUN",
		Short: "Print each environment's equations, and how they differ",
		Long: `Print the equations of the model in RUN in the data's names and units, with 95% intervals and
fixed points. Where no short equation fits as well as a network, print measures of the
fitted curves instead.`,
		Example: `  dynainfer explain run
  dynainfer explain run --latex > equations.tex`,
		Args: arguments("RUN"),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object, whose equations SymPy parses")
	asLaTeX := command.Flags().Bool("latex", false, "print the equations and a table of the parameters for LaTeX, with amsmath")
	command.MarkFlagsMutuallyExclusive("json", "latex")
	command.RunE = func(_ *cobra.Command, args []string) error {
		x, units, err := explanationOf(args[0])
		if err != nil {
			return err
		}
		return trajio.WriteWhole(a.stdout, func(w io.Writer) error {
			switch {
			case *asJSON:
				return trajio.WriteJSON(w, x)
			case *asLaTeX:
				printLaTeX(w, x, units)
			default:
				printExplanation(w, x, units)
			}
			return nil
		})
	}
	return command
}

// explanationOf also returns a sentence on the unit of time, where that is not the file's own.
func explanationOf(run string) (x *dynainfer.Explanation, units string, err error) {
	model, err := trajio.LoadModel(run)
	if err != nil {
		return nil, "", err
	}
	layout, err := trajio.StoredLayout(model)
	if err != nil {
		return nil, "", err
	} else if layout.TimeFormat != "" {
		units = " Time is in seconds."
	}
	x, err = model.Explain()
	return x, units, err
}

// eachParameter goes through those that differ, in the first few environments, and then the common ones.
func eachParameter(x *dynainfer.Explanation, mostEnvs int, differing func(name, env string, e dynainfer.Estimate), common func(name string, e dynainfer.Estimate)) {
	for _, name := range x.Differing {
		for _, e := range x.Environments[:min(len(x.Environments), mostEnvs)] {
			differing(name, e.Name, e.Parameters.Get(name))
		}
	}
	for _, name := range x.Common {
		common(name, x.Environments[0].Parameters.Get(name))
	}
}

func printEquations(w io.Writer, rates dynainfer.Table[dynainfer.Formula]) {
	for _, rate := range rates {
		fmt.Fprintf(w, "  %s' = %s\n", dynainfer.Spell(rate.Name).Text, rate.Value.Text)
	}
}

// printLaw prints the form of a law, and its parameters in the first few environments.
func printLaw(w io.Writer, x *dynainfer.Explanation, mostEnvs int) {
	printEquations(w, x.Form)
	for _, start := range x.Starts {
		fmt.Fprintf(w, "  %s(0) = %s\n", dynainfer.Spell(start.Name).Text, start.Value.Text)
	}
	for _, readout := range x.Measured {
		fmt.Fprintf(w, "  %s = %s\n", dynainfer.Spell(readout.Name).Text, readout.Value.Text)
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nparameter\tenv\tvalue\t95% interval")
	row := func(name, env string, e dynainfer.Estimate) {
		value, interval := report.Estimate(e)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", oneLine(name), oneLine(env), value, interval)
	}
	eachParameter(x, mostEnvs, row, func(name string, e dynainfer.Estimate) { row(name, "all", e) })
	table.Flush()
	if more := len(x.Environments) - mostEnvs; more > 0 && x.Differing != nil {
		fmt.Fprintf(w, "and %s in %s\n", count(more, "more environment", "more environments"), trajio.ParametersFile)
	}
}

// printFound adds a law, or else the clearest difference, to the summary of a fit.
func printFound(w io.Writer, run string) error {
	const mostEnvs = 10
	x, units, err := explanationOf(run)
	if err == nil && x.Kind == dynainfer.ByLaw {
		fmt.Fprintf(w, "\nThe equations follow; dynainfer explain has more.%s\n", units)
		printLaw(w, x, mostEnvs)
	} else if err == nil && report.Clearest(x) != "" {
		fmt.Fprintf(w, "\nThe curves differ most clearly in %s; dynainfer explain has more.%s\n", oneLine(report.Clearest(x)), units)
	}
	return err
}

func printExplanation(w io.Writer, x *dynainfer.Explanation, units string) {
	fmt.Fprintln(w, report.Preamble(x)+units)
	if x.Kind == dynainfer.ByLaw {
		fmt.Fprintln(w)
		printLaw(w, x, math.MaxInt)
	}
	for _, e := range x.Environments {
		if len(e.Equations)+len(e.Measures) > 0 {
			fmt.Fprintf(w, "\nEnvironment %s\n", oneLine(e.Name))
		}
		printEquations(w, e.Equations)
		for _, p := range e.FixedPoints {
			fmt.Fprintf(w, "  Fixed point at %s\n", report.FixedPoint(p))
		}
		table := newTable(w)
		for _, m := range e.Measures {
			value, interval := report.Estimate(m.Value)
			fmt.Fprintf(table, "  %s\t%s\t%s\n", oneLine(m.Name), value, interval)
		}
		table.Flush()
	}
	if x.Kind != dynainfer.ByMeasures {
		fmt.Fprintf(w, "\n%s\n", report.Support(x))
	}
	if x.Rivals != nil {
		fmt.Fprintln(w, "It cannot tell them from these, given here for an average environment:")
	}
	for _, r := range x.Rivals {
		printEquations(w, dynainfer.Table[dynainfer.Formula]{{Name: r.State, Value: r.Rate}})
	}
}

func printLaTeX(w io.Writer, x *dynainfer.Explanation, units string) {
	inMath := func(name string) string { return "$" + dynainfer.Spell(name).LaTeX + "$" }
	align := func(rates dynainfer.Table[dynainfer.Formula]) {
		var lines []string
		for _, rate := range rates {
			lines = append(lines, fmt.Sprintf(`  \frac{d%s}{dt} &= %s`, dynainfer.Spell(rate.Name).LaTeX, rate.Value.LaTeX))
		}
		for _, start := range x.Starts {
			lines = append(lines, fmt.Sprintf("  %s(0) &= %s", dynainfer.Spell(start.Name).LaTeX, start.Value.LaTeX))
		}
		for _, readout := range x.Measured {
			lines = append(lines, fmt.Sprintf("  %s &= %s", dynainfer.Spell(readout.Name).LaTeX, readout.Value.LaTeX))
		}
		fmt.Fprintf(w, "\\begin{align}\n%s\n\\end{align}\n", strings.Join(lines, " \\\\\n"))
	}
	fmt.Fprintln(w, "%", report.Preamble(x)+units)
	if x.Kind == dynainfer.ByPolynomial {
		for _, e := range x.Environments {
			fmt.Fprintf(w, "Environment %s:\n", inMath(e.Name))
			align(e.Equations)
		}
		return
	}
	if x.Form != nil {
		align(x.Form)
	}
	fmt.Fprint(w, "\\begin{tabular}{llrl}\n  & Environment & Value & 95\\% interval \\\\ \\hline\n")
	row := func(name, env string, e dynainfer.Estimate) {
		value, interval := report.Estimate(e)
		fmt.Fprintf(w, "  %s & %s & %s & %s \\\\\n", inMath(name), env, latexNumbers(value), latexNumbers(interval))
	}
	own := func(name, env string, e dynainfer.Estimate) { row(name, inMath(env), e) }
	eachParameter(x, math.MaxInt, own, func(name string, e dynainfer.Estimate) { row(name, "all", e) })
	for _, e := range x.Environments {
		for _, m := range e.Measures {
			own(m.Name, e.Name, m.Value)
		}
	}
	fmt.Fprintln(w, `\end{tabular}`)
}

var printedNumber = regexp.MustCompile(`(-?[\d.]+)(?:e\+?(-?)0*(\d+))?`)

// latexNumbers sets the numbers in a text as mathematics, with true minus signs and powers of ten.
func latexNumbers(text string) string {
	return strings.ReplaceAll(printedNumber.ReplaceAllString(text, `$$${1} \times 10^{${2}${3}}$$`), ` \times 10^{}`, "")
}
