package tfmesospb

// NamesFile is at the top of an upload, and lists the names that travel as stand-ins,
// since Mesos's fetcher crashes on a name that is not ASCII. It contains pairs of a
// stand-in's path and its true last element, each ended by NUL, in the order in which to rename them.
const NamesFile = ".tfmesos-names"
