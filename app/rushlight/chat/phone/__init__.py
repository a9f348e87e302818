"""Match phone: what react-native-executorch does otherwise. docs/match-phone.md lists it."""
