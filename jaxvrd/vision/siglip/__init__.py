"""SigLIP (Zhai et al., ICCV 2023), which scores how well a sentence describes an image."""
