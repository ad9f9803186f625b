package trajio_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/dynainfer-go/dynainfer/dynainfer/trajio"
)

func ExampleRead() {
	table := `Plot;Variety;Date;Weight
A;early;2024-05-01;0,11
A;early;2024-05-08;0,26
B;late;2024-05-01;0,09
B;late;2024-05-09;0,21
`
	data, layout, err := trajio.Read(trajio.Options{ID: []string{"Plot"}, Stdin: strings.NewReader(table)}, "-")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(layout)
	for _, tr := range data.Trajectories {
		fmt.Println(tr.ID, tr.Attributes, layout.FormatTime(tr.Times[1]), tr.States)
	}
	// Output:
	// trajectory: Plot; time: Date (dates); state: Weight
	// left out: Variety (constant in each trajectory)
	// A [early] 2024-05-08 [0.11 0.26]
	// B [late] 2024-05-09 [0.09 0.21]
}
