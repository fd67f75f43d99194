from django.urls import path
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from demo_shop import urls


class Empty(APIView):
    renderer_classes = [JSONRenderer]

    def get(self, request: Request) -> Response:
        return Response({"results": []})


urlpatterns = [path("empty/", Empty.as_view()), *urls.urlpatterns]
