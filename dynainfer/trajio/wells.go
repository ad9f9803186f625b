package trajio

import (
	"strconv"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

// Well is a place on a microplate. Rows and columns count from 0.
type Well struct {
	Plate       string // what comes before the well in an id such as "day 2/B7"
	Row, Column int
}

// Wells returns the well of each trajectory, or nil unless the ids are those of plates.
func Wells(d *dynainfer.Dataset) (wells []Well) {
	var names []string
	known := map[string]Well{}
	for i := range d.Trajectories {
		id := d.Trajectories[i].ID
		cut := strings.LastIndexAny(id, "/:_- ")
		name := id[cut+1:]
		well, seen := known[name]
		if !seen {
			match := wellPattern.FindStringSubmatch(strings.ToUpper(name))
			if match == nil {
				return nil
			}
			number, _ := strconv.Atoi(match[2])
			well = Well{Row: 26*(len(match[1])-1) + int(match[1][len(match[1])-1]-'A'), Column: number - 1}
			known[name], names = well, append(names, name)
		}
		well.Plate = id[:max(cut, 0)]
		wells = append(wells, well)
	}
	if !isPlate(names) {
		return nil
	}
	return wells
}
