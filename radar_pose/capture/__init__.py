"""A radar as a node's source: its console, its DCA1000, and a stand-in for both."""
