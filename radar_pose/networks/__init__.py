"""The radar pose networks, and the recipes that they are trained by. To add a network:

1. Subclass `network.Network`. `thesis.Regressor` is the short way: override its `branch`, or only add a backbone to
   `backbones.POOLED`.
2. Enter the class in `build.NETWORKS`, and a `Recipe` of the same name in `recipes._PRESETS`.

It is then in `radar-pose models`, `train --model` and `ablate`, and in the tests that run over all recipes.
It is trained as the thesis's are, on one pose a clip. limbnet gives one a frame: see the uses of `Recipe.is_limbnet`.
"""
