package dynainfer

// Preset returns the paper's settings for one of its systems under a base model
// ("" is CoDA-l2). The caller still gives the number of environments.
func Preset(name, model string) (Settings, error) {
	s := Settings{
		Model: model, Code: 2, Solver: RK38, Substeps: 1, Hidden: None, Unscaled: true,
		Start: StartRandom, Loss: Rollout, Optimizer: Adam, Rate: 1e-3, Schedule: Flat, Clip: None,
		Forcing: 0.99, Prefix: 2,
	}
	switch name {
	case "paper-lv":
		s.Net, s.Width, s.Steps, s.Batch = PaperMLP, 64, 10_000, 36
		s.OwnPenalty, s.SpectralPenalty, s.InitScale, s.HyperPenalty, s.CodePenalty = 2e-4, 1e-2, 0.05, 1e-6, 1e-4
	case "paper-gs":
		s.Net, s.Width, s.Gain, s.Steps, s.Batch = PaperConv, 64, 1e-3, 30_000, 12
		s.OwnPenalty, s.SpectralPenalty, s.InitScale, s.HyperPenalty, s.CodePenalty = 1e-3, 1e-2, 0.1, 1e-5, 1e-2
	case "paper-ns":
		s.Net, s.Width, s.Modes, s.Solver, s.Steps, s.Batch, s.Prefix = PaperFNO, 10, 12, Euler, 20_000, 16, 3
		s.OwnPenalty, s.SpectralPenalty, s.InitScale, s.HyperPenalty, s.CodePenalty = 1e-5, 1e-4, 0.1, 2e-3, 1e-3
		if model == LEADS {
			s.Modes = 6
		}
	case "":
		return Settings{Model: model}, checkChoice("model", model)
	default:
		return Settings{}, checkChoice("preset", name)
	}
	return s, s.Validate()
}
