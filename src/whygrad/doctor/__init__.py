"""Why a run is not learning: probes that measure it, causes that they point to, and remedies on trial."""
