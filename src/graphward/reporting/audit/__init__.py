"""An audit's summary as terminal text, figures and one HTML page."""
