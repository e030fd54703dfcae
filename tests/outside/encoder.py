import numpy as np

from jaxvrd import RegionEncoder


class MeanColour(RegionEncoder):
    fingerprint = "mean-colour-1"  # change it whenever the features change

    def regions(self, images, boxes):
        return [self.colours(np.asarray(image), image_boxes) for image, image_boxes in zip(images, boxes, strict=True)]

    def colours(self, pixels, boxes):
        corners = boxes.astype(int).clip(0)
        return np.array([pixels[y1 : y2 + 1, x1 : x2 + 1].mean((0, 1)) for x1, y1, x2, y2 in corners])
