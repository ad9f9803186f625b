package report

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

// figureFile matches every name that a figure may have, so that all can be checked before a fit.
var figureFile = regexp.MustCompile(`^((evidence|timelines|codes|loss|moves)|(curves|differences|attribute|plate|residuals|forecast-\d+)-\d+)\.(svg|pdf)$`)

// figureName numbers charts, so that no text of the user's becomes a path.
func figureName(kind string, numbers ...int) string {
	for _, n := range numbers {
		kind += "-" + strconv.Itoa(n)
	}
	return kind
}

// figuresIn returns the names in a folder that figures may take.
func figuresIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(mapped(entries, fs.DirEntry.Name), func(name string) bool { return !figureFile.MatchString(name) }), err
}

// ClaimFigures reports whether the guard would let any figures be saved in a folder.
func ClaimFigures(g trajio.Guard, dir string) error {
	names, err := figuresIn(dir)
	if err != nil {
		return err
	}
	return g.Claim(dir, names...)
}

// SaveFigures writes each chart as SVG and as PDF. It then removes the other figures that an
// earlier fit left there, unless they have been changed.
func (r *Report) SaveFigures(g trajio.Guard, dir string) error {
	stale, err := figuresIn(dir)
	if err != nil {
		return err
	}
	for d, legend := range r.drawings {
		figure, path := d.alone(legend), filepath.Join(dir, d.name)
		if err := g.Save(path+".svg", figure.writeSVG); err != nil {
			return err
		}
		if err := g.Save(path+".pdf", figure.writePDF); err != nil {
			return err
		}
		stale = slices.DeleteFunc(stale, func(name string) bool { return name == d.name+".svg" || name == d.name+".pdf" })
	}
	g.Force = false
	return g.Remove(dir, slices.DeleteFunc(stale, func(name string) bool { return g.Claim(dir, name) != nil })...)
}
