package nn

import "testing"

func TestChannelsMayBeRepeatedDroppedAndZero(t *testing.T) {
	for _, points := range []int{1, 20} {
		checkLayer(t, Chain(Dense("mix", 3, 3, Linear), Channels(3, []int{2, -1, 0, 2})), 2, 3, points)
	}
}

func TestLaplacianOfTheFirstChannels(t *testing.T) {
	for _, grid := range [][]int{{20}, {4, 5}} {
		checkLayer(t, Chain(Dense("mix", 3, 3, Linear), Laplacian(3, 2, grid)), 2, 3, 20)
	}
}
