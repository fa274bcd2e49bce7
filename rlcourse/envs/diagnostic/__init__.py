"""Small environments that each isolate the problem that one method solves, as bsuite's do.

Each has a dial: an option that makes that problem harder and leaves the rest alone.
"""

# By name: the module, and the time limit.
DIAGNOSTIC = {
    "RingRoad": ("ring_road", 100),
    "Baird": ("baird", 50),
    "SlotMachines": ("casino", None),
    "Lanes": ("lanes", 10),
    "Signs": ("signs", None),
    "SignNames": ("signs", None),
    "TMaze": ("t_maze", None),
    "GlassBridge": ("glass_bridge", None),
    "NoisyLine": ("noisy_line", 25),
    "Runway": ("runway", None),
}
