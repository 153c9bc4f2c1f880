// Package understock runs all scenarios with stock CAPO as the provider, and counts those in which
// `kubectl candor why` gives the reason that the scenario expects of Candor.
package understock
