package flow

// TapeBudget lets a test force the backward pass to run steps again.
var TapeBudget = &tapeBudget
